#pragma once

#include <algorithm>

#include "base/range.hpp"

namespace gpuspan::decompose {

/// One of `parts` consecutive, near-equal parts of `whole`. Cuts fall a multiple of `granule` from its start.
inline Range even_share(Range whole, size_t parts, size_t part, size_t granule = 1) {
  const size_t granules = divide_up(whole.size(), granule);
  const auto cut = [&](size_t index) {
    return std::min(whole.end, whole.begin + divide_up(granules * index, parts) * granule);
  };
  return {cut(part), cut(part + 1)};
}

}  // namespace gpuspan::decompose
