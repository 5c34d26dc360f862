#pragma once

#include <cstddef>

namespace gpuspan {

/// The indices from `begin` up to, and not including, `end`.
struct Range {
  size_t begin = 0;
  size_t end = 0;

  [[nodiscard]] size_t size() const { return end - begin; }
  [[nodiscard]] bool empty() const { return end == begin; }
  bool operator==(const Range&) const = default;
};

constexpr size_t divide_up(size_t value, size_t divisor) { return (value + divisor - 1) / divisor; }
constexpr size_t round_up(size_t value, size_t multiple) { return divide_up(value, multiple) * multiple; }

}  // namespace gpuspan
