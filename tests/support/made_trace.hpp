#pragma once

#include "trace/trace.hpp"

namespace gpuspan::test {

/// A trace written by a test, in which each rank has one region "work" from 0 to `duration_ns`.
struct MadeTrace : trace::Trace {
  MadeTrace(int ranks, int64_t duration_ns) {
    names = {"work", "other"};
    for (int rank = 0; rank < ranks; ++rank) {
      processes.push_back(
          {.host = "host", .rank = rank, .ranks = ranks, .events = {{.end_ns = duration_ns}}});
    }
  }

  /// A blocking MPI call.
  void call(int rank, int64_t start_ns, int64_t end_ns, trace::TransferKind kind, int peer = -1,
            uint32_t tag = 0) {
    trace::Process& process = processes[rank];
    const trace::CallId id = process.events.size();
    process.events.push_back(
        {.start_ns = start_ns, .end_ns = end_ns, .call = id, .name = 1, .kind = trace::HostKind::mpi_call});
    process.transfers.push_back({.posted_ns = start_ns,
                                 .completed_ns = end_ns,
                                 .posted_by = id,
                                 .completed_by = id,
                                 .peer = peer,
                                 .tag = tag,
                                 .kind = kind});
  }
};

}  // namespace gpuspan::test
