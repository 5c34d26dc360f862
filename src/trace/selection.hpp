#pragma once

#include "trace/trace.hpp"

namespace gpuspan::trace {

/// Times count from the first record of the whole trace.
struct Selection {
  int64_t from_ns = 0;
  int64_t to_ns = INT64_MAX;
  std::vector<int> ranks;  ///< All, if empty.
};

/// Keeps, whole, each record of the chosen ranks that touches the chosen time, and makes times count from the
/// trace's start. Throws gpuspan::Error for a rank that is not there, or if nothing would be left.
void narrow(Trace& trace, const Selection& selection);

/// Host events, GPU operations and transfers.
size_t count_records(const Trace& trace);

}  // namespace gpuspan::trace
