#pragma once

// What exports call each kind. A file from a later version may hold kinds that this one does not know.

#include <initializer_list>
#include <string_view>

#include "trace/records.hpp"

namespace gpuspan::trace {

template <typename Kind>
constexpr std::string_view name_among(Kind kind, std::initializer_list<std::string_view> names) {
  const auto index = static_cast<size_t>(kind);
  return index < names.size() ? names.begin()[index] : "unknown";
}

constexpr std::string_view kind_name(HostKind kind) {
  return name_among(kind, {"region", "mpi_call", "gpu_call", "operator", "source_frame"});
}

constexpr std::string_view kind_name(GpuKind kind) {
  return name_among(kind, {"kernel", "copy_to_device", "copy_to_host", "copy_on_device", "copy_to_peer",
                           "copy_other", "memset", "graph"});
}

constexpr std::string_view kind_name(TransferKind kind) {
  return name_among(kind, {"send", "receive", "from_root", "to_root", "all_to_all", "loose"});
}

constexpr std::string_view kind_name(MemoryKind kind) {
  return name_among(kind, {"unknown", "pageable", "pinned", "managed"});
}

}  // namespace gpuspan::trace
