#include <fmt/core.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "diagnose/fix_tools.hpp"

namespace gpuspan::diagnose::fixes {

std::string hide_communication(const Recording& recording, Scenario& scenario) {
  const Chosen all(recording, [&](TaskId id, const Task& task) {
    const trace::GpuOperation* kernel = operation_of(recording, id);
    return task.kind == TaskKind::mpi_call ||
           (kernel != nullptr && replay::is_communication(recording.trace.names[kernel->name]));
  });
  int64_t moving_ns = 0;
  all.for_edges([&](size_t /*index*/, const Edge& edge, const Task& task) {
    const bool is_own = task.kind == TaskKind::operation || edge.from + 1 == edge.to;
    if (edge.role == Role::communication && is_own) moving_ns += edge.ns;
  });
  if (moving_ns <= 0) return "";
  const double hidden = hideable_share(recording, all);
  all.for_edges([&](size_t index, const Edge& edge, const Task& /*task*/) {
    if (edge.role == Role::communication) scale(scenario, index, edge, 1 - hidden);
  });
  return fmt::format(
      "Collectives and messages take {}, and there is enough computing to hide {:.0f}% of that.{}",
      format_nanoseconds(moving_ns), 100 * hidden,
      recording.trace.processes.size() == 1 ? " With one rank's trace, this includes waiting for the others."
                                            : "");
}

/// Takes the rank's lateness off its own way to each meeting, back to the meeting before.
std::string keep_pace(const Recording& recording, Scenario& scenario) {
  const std::vector<Straggler> stragglers = find_stragglers(recording.graph);
  if (stragglers.empty()) return "";
  const Straggler& worst = stragglers.front();
  for (const replay::Meeting& meeting : recording.graph.meetings) {
    if (recording.graph.tasks[replay::task_of(meeting.last_arrival)].process != worst.process) continue;
    recording.timing.walk_back(meeting.last_arrival,
                               recording.timing.at(meeting.last_arrival) - meeting.held_up_ns,
                               [&](uint32_t index, int64_t from_ns, int64_t to_ns) {
                                 const Edge& edge = recording.graph.edges[index];
                                 if (edge.role != Role::communication)
                                   scenario.limit(index, edge.ns - (to_ns - from_ns));
                                 return edge.role != Role::communication;
                               });
  }
  const trace::Process& process = recording.trace.processes[worst.process];
  return fmt::format("Rank {}{} arrives last {}, and all the others wait {} for it alone.", process.rank,
                     process.host.empty() ? "" : " on " + process.host, counted(worst.times_last, "time"),
                     format_nanoseconds(worst.held_up_ns));
}

}  // namespace gpuspan::diagnose::fixes
