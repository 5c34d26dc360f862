#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "replay/engine.hpp"

namespace gpuspan::diagnose {

enum class Part { gpu, copy, communication, launch, sync, host, unexplained };
inline constexpr std::array<std::string_view, 7> part_names{"gpu",  "copy", "communication", "launch",
                                                            "sync", "host", "unexplained"};

Part part_of(replay::Role role);

/// Nanoseconds of a stretch of the critical path. The parts add up to the stretch exactly.
struct Breakdown {
  std::array<int64_t, part_names.size()> ns{};
  int64_t start_up_ns = 0;      ///< Within `host`.
  int64_t earlier_work_ns = 0;  ///< Within `gpu`.

  [[nodiscard]] int64_t operator[](Part part) const { return ns[static_cast<size_t>(part)]; }
  [[nodiscard]] int64_t total_ns() const;
  [[nodiscard]] Part largest() const;
};

Breakdown break_down(const replay::Graph& graph, const replay::Timing& timing, int64_t from_ns = 0,
                     int64_t until_ns = INT64_MAX);

struct Steps {
  size_t count = 0;
  /// Leaves out the first of three or more, which warms up, and a last one that the recording cut short.
  std::vector<size_t> steady;
  size_t median = 0;  ///< The steady step of middling length.
};

std::optional<Steps> find_steps(const replay::Timing& timing);

/// The middling length, in any scenario, of the steps that were steady in the recording.
int64_t median_step_ns(const Steps& steps, const replay::Timing& timing);

}  // namespace gpuspan::diagnose
