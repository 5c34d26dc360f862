#pragma once

// Hopper's dynamic-programming instructions. Sums wrap, and do not saturate.

#include <algorithm>
#include <cstdint>

namespace fake_gpu::dpx {

inline uint32_t add_max(uint32_t a, uint32_t b, uint32_t c) { return std::max(a + b, c); }
inline uint32_t add_min(uint32_t a, uint32_t b, uint32_t c) { return std::min(a + b, c); }
inline uint32_t max3(uint32_t a, uint32_t b, uint32_t c) { return std::max({a, b, c}); }

/// At the top of a word, a half wraps where the word does.
template <auto Operation>
uint32_t by_halves(uint32_t a, uint32_t b, uint32_t c) {
  constexpr uint32_t top = 0xffff0000U;
  return Operation(a & top, b & top, c & top) | Operation(a << 16U, b << 16U, c << 16U) >> 16U;
}

}  // namespace fake_gpu::dpx
