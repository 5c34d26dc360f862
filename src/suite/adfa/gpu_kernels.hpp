#pragma once

#include "suite/adfa/choice.hpp"

namespace gpuspan::suite::adfa::gpu {

inline constexpr unsigned block_threads = 256;
inline constexpr unsigned block_states = 128;

/// Block (x, y) compares `block_states` states, the y-th such, with the x-th span of candidates.
struct SearchParameters {
  const void* codes;  ///< As CodedTable lays them out.
  const uint32_t* weights;
  const uint32_t* chains;
  uint32_t classes;
  uint32_t first_state;
  uint32_t end_state;
  uint32_t candidates;
  uint32_t span;  ///< A multiple of `tile_states`.
  Choice* best;   ///< By state, and only ever lowered.
};

using SearchKernel = void (*)(SearchParameters);

SearchKernel search_kernel(bool wide_codes);

}  // namespace gpuspan::suite::adfa::gpu
