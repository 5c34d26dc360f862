#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "trace/trace.hpp"

namespace gpuspan::diagnose {

/// Where a rank does several of these at once, the earliest in this list gets the time, so a hidden
/// transfer costs nothing.
enum class Activity {
  compute,  ///< A kernel runs. With no GPU work: the program's own code, on any thread.
  copies,   ///< A copy between host and GPU runs.
  waiting,  ///< In MPI, before the other side has arrived.
  network,  ///< In MPI, after it has.
  host,     ///< The program's own code, while its GPU is idle.
};

inline constexpr std::array<std::string_view, 5> activity_names{"compute", "copies", "waiting", "network",
                                                                "host"};

struct TimeSplit {
  /// By activity, summed over the ranks. Adds up to the ranks' time in the region.
  std::array<int64_t, activity_names.size()> ns{};
  /// By process: how long the others waited for it.
  std::vector<int64_t> waited_for_ns;

  [[nodiscard]] int64_t total_ns() const;
  [[nodiscard]] double share(Activity activity) const;
};

/// Splits the time that each process spent in the regions called `region`. A rank is not called late
/// within the error of the hosts' clocks.
TimeSplit split_time(const trace::Trace& trace, std::string_view region);

}  // namespace gpuspan::diagnose
