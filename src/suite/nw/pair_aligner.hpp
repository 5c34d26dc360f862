#pragma once

#include <memory>

#include "decompose/nw_plan.hpp"
#include "suite/nw/scheme.hpp"

namespace gpuspan::suite::nw {

/// One rank's pairs.
struct PairJob {
  Scheme scheme;
  std::vector<Letters> sequences;  ///< Longest first.
  std::vector<decompose::PairRun> runs;

  [[nodiscard]] size_t pairs() const {
    return runs.empty() ? 0 : runs.back().first_score + runs.back().subjects.size();
  }
};

class PairAligner {
 public:
  virtual ~PairAligner() = default;

  /// Writes every pair's score, to memory from the back end's `allocate_host`.
  virtual void align(std::span<int32_t> scores) = 0;
};

std::unique_ptr<PairAligner> make_cpu_pair_aligner(const PairJob& job, int threads);

}  // namespace gpuspan::suite::nw
