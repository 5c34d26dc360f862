#include <array>

#include "base/clock.hpp"
#include "gpuspan.h"
#include "record/recorder.hpp"

namespace gpuspan::record {
namespace {

struct OpenRegion {
  int64_t start_ns = 0;
  trace::NameId name = 0;
  bool recorded = false;
};

/// Trivially destructible, so that regions still work in the destructors of other thread-local objects.
struct RegionStack {
  std::array<OpenRegion, 128> regions;
  size_t depth = 0;  ///< May exceed the array, whose overflow is counted as dropped.
};

constinit thread_local RegionStack stack;

}  // namespace
}  // namespace gpuspan::record

using namespace gpuspan::record;

void gpuspan_begin(const char* name) {
  if (!is_open()) return;
  const size_t depth = stack.depth++;
  if (depth >= stack.regions.size()) {
    if (is_recording()) drop();
    return;
  }
  OpenRegion& region = stack.regions[depth];
  region.recorded = is_recording();
  if (!region.recorded) return;
  region.name = intern(name == nullptr ? "" : name);
  region.start_ns = gpuspan::now_ns();
}

void gpuspan_end() {
  if (!is_open() || stack.depth == 0) return;
  if (--stack.depth >= stack.regions.size()) return;
  const OpenRegion& region = stack.regions[stack.depth];
  if (!region.recorded) return;
  add(gpuspan::trace::HostEvent{
      .start_ns = region.start_ns, .end_ns = gpuspan::now_ns(), .name = region.name, .thread = thread_id()});
}
