#pragma once

#include "suite/harness/job.hpp"

namespace gpuspan::suite::nw {

/// Collective. The request's FASTA file, which rank 0 reads, or generated sequences.
Sequences load_sequences(Job& job);

}  // namespace gpuspan::suite::nw
