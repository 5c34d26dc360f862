#pragma once

#include <cstdint>

namespace gpuspan {

/// The SplitMix64 finaliser. Hashing a position gives every rank the same value for it.
constexpr uint64_t mix(uint64_t value) {
  value += 0x9e3779b97f4a7c15U;
  value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9U;
  value = (value ^ (value >> 27U)) * 0x94d049bb133111ebU;
  return value ^ (value >> 31U);
}

/// Seeded numbers that, unlike <random>'s distributions, are the same with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : position_(mix(seed)) {}

  uint64_t below(uint64_t bound) { return mix(position_++) % bound; }
  uint64_t between(uint64_t least, uint64_t most) { return least + below(most - least + 1); }

 private:
  uint64_t position_;
};

}  // namespace gpuspan
