#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/range.hpp"

namespace gpuspan::decompose {

/// One sequence against consecutive later ones. Its scores follow those of the run before it.
struct PairRun {
  size_t query = 0;
  Range subjects;
  size_t first_score = 0;  ///< Counted within the rank.
};

/// A rank's share of the pairs (a, b), a < b, in row order, cut so that the ranks have equal cells.
/// The lengths add up to less than 2^32. No messages are needed.
std::vector<PairRun> pair_runs(std::span<const size_t> lengths, int ranks, int rank);

/// The place of (a, b), a < b, among all pairs of `count` sequences in row order.
constexpr size_t pair_index(size_t count, size_t a, size_t b) {
  return a * (2 * count - a - 1) / 2 + (b - a - 1);
}

/// Every band but the first is a multiple of this many rows.
inline constexpr size_t band_granule = 512;

/// The rows of one long pair that a rank holds. It gets its top edge from the rank before it, one block of
/// columns at a time, and sends on its bottom edge. Ranks with no rows come last.
Range band_rows(size_t rows, int ranks, int rank);

/// The block width that balances filling a pipeline of `stages` against a cost of `ramp_columns` per block.
size_t wavefront_block_columns(size_t columns, size_t stages, size_t ramp_columns);

}  // namespace gpuspan::decompose
