#include "calls/gpu_calls.hpp"

#include <utility>

namespace gpuspan::calls {

CallClass classify(std::string_view name) {
  using enum CallClass;
  // The first part that a name holds decides.
  static constexpr std::array<std::pair<std::string_view, CallClass>, 21> parts{
      {{"GraphLaunch", graph_launch},
       {"Graph", local},
       {"Launch", launch},
       {"Memset", launch},
       {"Memcpy", copy},
       {"MemPrefetch", launch},
       {"EventRecord", event_record},
       {"StreamWait", stream_wait},
       {"StreamSynchronize", stream_sync},
       {"EventSynchronize", event_sync},
       {"Synchronize", device_sync},
       {"EventQuery", poll},
       {"StreamQuery", poll},
       {"Malloc", allocation},
       {"MemAlloc", allocation},
       {"HostAlloc", allocation},
       {"Free", allocation},
       {"HostRegister", allocation},
       {"HostUnregister", allocation},
       {"MemCreate", allocation},
       {"MemRelease", allocation}}};
  for (const auto& [part, kind] : parts) {
    if (name.find(part) == std::string_view::npos) continue;
    return kind == copy && name.find("Async") == std::string_view::npos ? blocking_copy : kind;
  }
  return local;
}

}  // namespace gpuspan::calls
