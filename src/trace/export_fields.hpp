#pragma once

// A record's fields as every export gives them: empty where they are unknown or do not apply.

#include <optional>

#include "trace/kind_names.hpp"

namespace gpuspan::trace {

template <typename Value>
constexpr std::optional<Value> value_if(bool is_known, Value value) {
  return is_known ? std::optional(value) : std::nullopt;
}

constexpr auto call_field(CallId call) { return value_if(call != 0, call); }

constexpr auto peer_field(const Transfer& transfer) { return value_if(transfer.peer >= 0, transfer.peer); }

constexpr auto bytes_field(const GpuOperation& operation) {
  const bool moves_bytes =
      is_copy(operation.kind) || (operation.kind == GpuKind::memset && operation.bytes > 0);
  return value_if(moves_bytes && operation.bytes != unknown_bytes, operation.bytes);
}

constexpr auto host_memory_field(const GpuOperation& operation) {
  return value_if(operation.host_memory != MemoryKind::unknown, kind_name(operation.host_memory));
}

}  // namespace gpuspan::trace
