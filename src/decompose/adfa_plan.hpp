#pragma once

#include <span>

#include "decompose/share.hpp"

namespace gpuspan::decompose {

/// A-DFA compression goes one depth at a time, because ties are settled by the default chains of shallower
/// states. Every state of a depth has the same candidates, so equal shares are equal work. After each depth
/// the ranks gather all its choices.
struct AdfaStep {
  Range states;
  size_t candidates = 0;  ///< States below this number may be defaults.

  [[nodiscard]] Range share(int ranks, int rank) const { return even_share(states, ranks, rank); }
};

/// The step for `depth`, which is at least `k`. `depth_starts` holds each depth's first state, then the
/// count.
inline AdfaStep adfa_step(std::span<const size_t> depth_starts, size_t k, size_t depth) {
  return {{depth_starts[depth], depth_starts[depth + 1]}, depth_starts[depth - k + 1]};
}

}  // namespace gpuspan::decompose
