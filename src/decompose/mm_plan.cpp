#include "decompose/mm_plan.hpp"

#include <algorithm>

#include "decompose/share.hpp"

namespace gpuspan::decompose {
namespace {

/// Tensor cores need aligned leading dimensions, which large blocks can have at no cost in balance.
Range block(size_t order, int parts, int part) {
  return even_share({0, order}, parts, part, order / parts >= 1024 ? 16 : 1);
}

}  // namespace

MmPlan MmPlan::make(size_t order, int ranks) {
  int rows = 1;
  for (int divisor = 1; divisor * divisor <= ranks; ++divisor) {
    if (ranks % divisor == 0) rows = divisor;
  }
  return {order, rows, ranks / rows};
}

Range MmPlan::rows(int grid_row) const { return block(order, grid_rows, grid_row); }
Range MmPlan::columns(int grid_column) const { return block(order, grid_columns, grid_column); }

size_t MmPlan::panel_width(size_t preferred) const {
  return std::min(preferred, std::max<size_t>(round_up(divide_up(order, size_t{4} * grid_columns), 64), 256));
}

std::vector<MmStep> MmPlan::steps(size_t width) const {
  std::vector<MmStep> all;
  for (MmStep step; step.inner.end < order;) {
    const size_t begin = step.inner.end;
    while (columns(step.a_owner_column).end <= begin) ++step.a_owner_column;
    while (rows(step.b_owner_row).end <= begin) ++step.b_owner_row;
    const Range owned{begin, std::min(columns(step.a_owner_column).end, rows(step.b_owner_row).end)};
    step.inner = even_share(owned, divide_up(owned.size(), width), 0, width % 16 == 0 ? 16 : 1);
    all.push_back(step);
  }
  return all;
}

}  // namespace gpuspan::decompose
