#include "diagnose/fix_tools.hpp"

namespace gpuspan::diagnose::fixes {

double hideable_share(const Recording& recording, const Chosen& transfers) {
  struct Change {
    uint32_t process;
    bool is_transfer;
    int8_t step;
    int64_t at_ns;
  };
  std::vector<Change> changes;
  for (const Edge& edge : recording.graph.edges) {
    const Task& task = recording.graph.tasks[replay::task_of(edge.to)];
    const Role computing =
        recording.trace.processes[task.process].gpu_operations.empty() ? Role::host_code : Role::kernel;
    const bool is_transfer = replay::is_end(edge.to) && transfers.has(replay::task_of(edge.to));
    if (edge.ns <= 0 || (!is_transfer && edge.role != computing)) continue;
    const int64_t end_ns = recording.graph.recorded_ns(edge.to);
    changes.push_back({task.process, is_transfer, 1, end_ns - edge.ns});
    changes.push_back({task.process, is_transfer, -1, end_ns});
  }
  std::ranges::sort(changes, {},
                    [](const Change& change) { return std::pair(change.process, change.at_ns); });

  int computing = 0;
  int moving = 0;
  int64_t free_ns = 0;
  int64_t exposed_ns = 0;
  int64_t moving_ns = 0;
  int64_t previous_ns = 0;
  for (const Change& change : changes) {
    if (computing > 0 && moving <= 0) free_ns += change.at_ns - previous_ns;
    if (moving > 0 && computing <= 0) exposed_ns += change.at_ns - previous_ns;
    if (moving > 0) moving_ns += change.at_ns - previous_ns;
    (change.is_transfer ? moving : computing) += change.step;
    previous_ns = change.at_ns;
  }
  return free_ns >= exposed_ns ? 1 : static_cast<double>(free_ns) / static_cast<double>(moving_ns);
}

}  // namespace gpuspan::diagnose::fixes
