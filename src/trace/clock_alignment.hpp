#pragma once

#include "trace/trace.hpp"

namespace gpuspan::trace {

/// Moves every host's times into the first process's clock, and sets each process's error bound.
///
/// No member leaves a barrier before all have entered it, so each barrier bounds the offset between two
/// hosts from both sides, with no messages of our own. A line through the tightest early bound and the
/// tightest late one gives offset and drift.
void align_clocks(Trace& trace);

/// For imported files, which have no barriers: removes a steady offset between the ends of NCCL's kernels.
void align_by_collectives(Trace& trace);

}  // namespace gpuspan::trace
