#pragma once

#include <span>
#include <vector>

#include "base/range.hpp"
#include "suite/harness/backend.hpp"

namespace gpuspan::suite::mm {

/// The largest order whose sums stay exact in single precision.
inline constexpr size_t max_order = size_t{1} << 24U;

/// A block of a matrix of whole numbers, stored as consecutive `lines` that each hold the `along` indices.
/// The lines of A and C are columns, and those of B are rows, so that a panel needs no packing.
class Block {
 public:
  Block(Backend& backend, Range lines, Range along, size_t element_bytes);

  /// Seeded values that depend only on their place. They are as large as they can be while every partial sum
  /// of a product of this order stays exact, so that the answer can be checked with no tolerance.
  void fill(uint64_t seed, size_t order, int threads);

  [[nodiscard]] std::span<std::byte> bytes(Range lines) const;
  [[nodiscard]] std::span<std::byte> bytes() const { return bytes(lines_); }

  // These two work modulo 2^64, on vectors that are indexed as the whole matrix is. A value that is not a
  // whole number counts as a wildly wrong one.

  /// Adds each line's dot product with `weights` to `sums[line]`.
  void add_dot_products(std::span<const uint64_t> weights, std::span<uint64_t> sums, int threads) const;
  /// Adds each line, times `weights[line]`, to `sums`.
  void add_weighted_lines(std::span<const uint64_t> weights, std::span<uint64_t> sums, int threads) const;

 private:
  template <typename Action>
  void with_elements(Action action) const;

  Range lines_;
  Range along_;
  size_t element_bytes_;
  HostBuffer memory_;
};

}  // namespace gpuspan::suite::mm
