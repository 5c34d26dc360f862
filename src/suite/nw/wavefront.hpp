#pragma once

#include "suite/harness/job.hpp"

namespace gpuspan::suite::nw {

/// Aligns each pair in turn on all ranks together, with a band of its rows on each. Every rank lists the
/// same pairs and gets all their scores. Making it and aligning are collective.
std::unique_ptr<PairAligner> make_wavefront(Job& job, const PairJob& pairs);

}  // namespace gpuspan::suite::nw
