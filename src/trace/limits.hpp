#pragma once

// What the readers refuse or leave out; docs/traces.md states each.

#include <cstddef>
#include <cstdint>

namespace gpuspan::trace {

inline constexpr size_t max_nesting = 64;
inline constexpr size_t max_name_bytes = 1 << 20;
inline constexpr size_t max_value_bytes = 16 << 20;  ///< Of one JSON event or one SQLite row.
inline constexpr int max_ranks = 1 << 24;

/// Of any time, and of a job's summed durations or bytes, so that two of them can be added or subtracted.
inline constexpr int64_t max_magnitude = 4'000'000'000'000'000'000;

}  // namespace gpuspan::trace
