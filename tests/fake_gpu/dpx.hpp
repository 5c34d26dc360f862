#pragma once

// Hopper's dynamic-programming instructions. Sums wrap, and do not saturate.

#include <algorithm>
#include <cstdint>

namespace fake_gpu::dpx {

template <typename Half, typename Operation>
uint32_t by_halves(uint32_t a, uint32_t b, uint32_t c, Operation operation) {
  const auto half = [&](unsigned shift) {
    return uint32_t{static_cast<uint16_t>(
               operation(static_cast<Half>((a >> shift) + (b >> shift)), static_cast<Half>(c >> shift)))}
           << shift;
  };
  return half(0) | half(16);
}

inline uint32_t add_max_s16x2(uint32_t a, uint32_t b, uint32_t c) {
  return by_halves<int16_t>(a, b, c, [](auto x, auto y) { return std::max(x, y); });
}
inline uint32_t add_min_u16x2(uint32_t a, uint32_t b, uint32_t c) {
  return by_halves<uint16_t>(a, b, c, [](auto x, auto y) { return std::min(x, y); });
}
inline int add_max_s32(int a, int b, int c) {
  return std::max(static_cast<int>(static_cast<uint32_t>(a) + b), c);
}
inline uint32_t add_min_u32(uint32_t a, uint32_t b, uint32_t c) { return std::min(a + b, c); }

}  // namespace fake_gpu::dpx
