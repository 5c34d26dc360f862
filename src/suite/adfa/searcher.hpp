#pragma once

#include <memory>

#include "base/range.hpp"
#include "suite/adfa/coded_table.hpp"

namespace gpuspan::suite::adfa {

/// Finds states' best defaults, by comparing each with every candidate.
class Searcher {
 public:
  virtual ~Searcher() = default;

  /// Before each compression.
  virtual void start() = 0;

  /// Writes `best[state]` for each of `states`. `chains` has the default chain's length for every candidate,
  /// from state 0 on; within a compression it only grows.
  virtual void search(Range states, std::span<const uint32_t> chains, std::span<Choice> best) = 0;
};

std::unique_ptr<Searcher> make_cpu_searcher(const CodedTable& table, int threads);

}  // namespace gpuspan::suite::adfa
