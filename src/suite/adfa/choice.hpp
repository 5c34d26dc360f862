#pragma once

// Shared with device code.

#include <cstdint>

namespace gpuspan::suite::adfa {

/// A candidate default, packed so that the best is the least: the fewest bytes on which the two states
/// differ, then the shortest default chain, then the lowest state.
using Choice = uint64_t;

inline constexpr Choice no_choice = UINT64_MAX;
inline constexpr unsigned choice_field_bits = 24;

/// States to a tile of the coded table.
inline constexpr unsigned tile_states = 128;

#ifdef __CUDACC__
__host__ __device__
#endif
    constexpr Choice make_choice(uint64_t differences, uint64_t chain, uint64_t state) {
  return differences << (2 * choice_field_bits) | chain << choice_field_bits | state;
}

constexpr uint32_t differences_of(Choice choice) {
  return static_cast<uint32_t>(choice >> (2 * choice_field_bits));
}
constexpr uint32_t chain_of(Choice choice) {
  return (choice >> choice_field_bits) % (1U << choice_field_bits);
}
constexpr uint32_t state_of(Choice choice) { return choice % (1U << choice_field_bits); }

}  // namespace gpuspan::suite::adfa
