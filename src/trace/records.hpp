#pragma once

// The rows of a trace's tables. Files hold them as they are here, so fields are only ever added at the end.

#include <cstdint>

namespace gpuspan::trace {

using NameId = uint32_t;
using CallId = uint64_t;  ///< Unique within a process.

enum class HostKind : uint32_t { region, mpi_call };

struct HostEvent {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  CallId call = 0;
  NameId name = 0;
  uint32_t thread = 0;
  HostKind kind = HostKind::region;
  uint32_t reserved = 0;
};

enum class TransferKind : uint32_t {
  send,
  receive,
  from_root,   ///< A collective in which every member needs the root.
  to_root,     ///< A collective in which the root needs every member.
  all_to_all,  ///< A collective that no member leaves before all have entered.
  loose,       ///< A collective that a member may leave before all have entered.
};

/// One process's side of a message or a collective.
struct Transfer {
  int64_t posted_ns = 0;
  int64_t completed_ns = 0;
  CallId posted_by = 0;
  CallId completed_by = 0;
  uint64_t communicator = 0;  ///< The same number in all its members.
  uint64_t bytes = 0;
  int32_t peer = -1;  ///< The other end, or the root, as a rank of the whole job.
  uint32_t tag = 0;   ///< For a collective, its number on the communicator.
  uint32_t members = 0;
  TransferKind kind = TransferKind::send;
};

enum class GpuKind : uint32_t { kernel, copy_to_device, copy_to_host };

struct GpuOperation {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  uint64_t bytes = 0;
  NameId name = 0;
  uint32_t device = 0;
  uint32_t stream = 0;
  GpuKind kind = GpuKind::kernel;
};

}  // namespace gpuspan::trace
