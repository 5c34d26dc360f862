#pragma once

// Makes a trace safe to compute with, whatever its files held.

#include "trace/trace.hpp"

namespace gpuspan::trace {

/// Stands for a time that is missing or too large. `drop_stray_records` drops the record.
inline constexpr int64_t unusable_time = INT64_MAX;

inline int64_t add_times(int64_t a_ns, int64_t b_ns) {
  int64_t sum_ns = 0;
  const bool overflows = __builtin_add_overflow(a_ns, b_ns, &sum_ns);
  return overflows || a_ns == unusable_time || b_ns == unusable_time ? unusable_time : sum_ns;
}

/// Drops each record with a time that is out of range, or further than `reach_ns` from the middle of its
/// process. A record that ends before it starts is given no duration. Adds a note for either.
void drop_stray_records(Trace& trace, int64_t reach_ns);

/// Refuses a trace whose durations or bytes add up to more than `max_magnitude`.
void require_sums_in_range(const Trace& trace);

}  // namespace gpuspan::trace
