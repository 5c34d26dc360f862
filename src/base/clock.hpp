#pragma once

#include <cstdint>
#include <ctime>

namespace gpuspan {

/// The clock in which traces are recorded: monotonic, shared by a host's processes, and running in suspend.
inline int64_t now_ns() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

inline double seconds_since(int64_t start_ns) { return static_cast<double>(now_ns() - start_ns) * 1e-9; }

}  // namespace gpuspan
