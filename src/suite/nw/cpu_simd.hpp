#pragma once

// The CPU's alignment kernels. They keep differences between neighbouring shifted scores (Suzuki and
// Kasahara, 2018), which are bounded by the scheme and not by the lengths, so 8-bit lanes never overflow.
// With D the score of the cell up and to the left, a cell takes
//   from the left:  `rise` = H(left) - D  and  `gap` = E - D
//   from above:     `rise` = H(above) - D and  `gap` = F - D
// and hands the same four on. A pair's score is the sum of the rises along the bottom row.

#include "suite/nw/scheme.hpp"

namespace gpuspan::suite::nw {

/// Columns that a kernel holds in registers while it goes down the rows.
inline constexpr size_t group_columns = 4;
/// A column letter that is no column.
inline constexpr int8_t no_letter = -1;

/// Rows of one pair, dealt out to the lanes. The last lane has the top `rows / lanes` rows, the lane before
/// it has the next, and so on; the first `rows % lanes` to be dealt get one row more.
struct Strip {
  enum Field { rise, gap, letter, fields };

  int8_t* state = nullptr;  ///< Indexed [row within a lane][field][lane], and aligned to a vector.
  size_t rows = 0;
};

/// A stretch of columns. Each array has `margin` bytes before and after it, where `letters` holds
/// `no_letter`.
struct Columns {
  static constexpr size_t margin = 65 * group_columns;

  const int8_t* letters = nullptr;
  int8_t* rise = nullptr;
  int8_t* gap = nullptr;
  size_t count = 0;
};

struct SimdKernels {
  size_t lanes = 0;

  /// One query against many subjects, a subject to a lane. Best with the longest subjects first.
  /// `state` is aligned scratch memory of `2 * lanes` bytes for each letter of the query.
  void (*align_subjects)(const Scheme& scheme, Letters query, std::span<const Letters> subjects,
                         int8_t* state, int32_t* scores) = nullptr;

  /// Takes a strip through some columns, whose edge goes from the strip's top to its bottom.
  void (*advance_strip)(const Scheme& scheme, const Strip& strip, const Columns& columns) = nullptr;
};

/// The widest that this CPU has and the back end allows.
SimdKernels simd_kernels();

}  // namespace gpuspan::suite::nw
