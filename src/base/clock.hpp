#pragma once

#include <chrono>
#include <cstdint>

namespace gpuspan {

/// The host's monotonic clock, in which traces are recorded.
inline int64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline double seconds_since(int64_t start_ns) { return static_cast<double>(now_ns() - start_ns) * 1e-9; }

}  // namespace gpuspan
