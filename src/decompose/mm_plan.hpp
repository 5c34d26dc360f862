#pragma once

#include <vector>

#include "base/range.hpp"

namespace gpuspan::decompose {

/// One step of SUMMA: a panel of A is broadcast along each grid row, and one of B down each grid column.
struct MmStep {
  Range inner;
  int a_owner_column = 0;
  int b_owner_row = 0;
};

/// C = A B on a grid of ranks. The rank at (row, column) holds that block of all three matrices.
struct MmPlan {
  size_t order = 0;
  int grid_rows = 1;
  int grid_columns = 1;

  /// The squarest grid that uses every rank.
  static MmPlan make(size_t order, int ranks);

  [[nodiscard]] int row_of(int rank) const { return rank / grid_columns; }
  [[nodiscard]] int column_of(int rank) const { return rank % grid_columns; }
  [[nodiscard]] Range rows(int grid_row) const;
  [[nodiscard]] Range columns(int grid_column) const;

  /// At most `preferred`, and narrow enough that two panels of A and B are small beside a rank's blocks,
  /// unless that would be too narrow for BLAS to reach its speed.
  [[nodiscard]] size_t panel_width(size_t preferred) const;
  [[nodiscard]] std::vector<MmStep> steps(size_t width) const;
};

}  // namespace gpuspan::decompose
