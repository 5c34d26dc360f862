#include <fmt/core.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "diagnose/fix_tools.hpp"

namespace gpuspan::diagnose::fixes {
namespace {

using calls::CallClass;
using trace::GpuKind;

bool found_its_stream_empty(const Recording& recording, TaskId call) {
  const TaskId work = recording.graph.tasks[call].partner;
  if (work == none) return false;
  const trace::GpuOperation* before = operation_of(recording, work - 1);
  return before == nullptr || before->stream != operation_of(recording, work)->stream ||
         before->end_ns <= recording.graph.tasks[call].end_ns;
}

/// Whether `id` follows a call on the same thread.
bool follows_call(const Recording& recording, TaskId id) {
  const Task& task = recording.graph.tasks[id];
  const Task& before = recording.graph.tasks[id - 1];
  const auto& events = recording.trace.processes[task.process].events;
  return before.kind == TaskKind::gpu_call && events[before.record].thread == events[task.record].thread;
}

}  // namespace

std::string use_graphs(const Recording& recording, Scenario& scenario) {
  constexpr size_t least_launches = 10;
  constexpr int64_t longest_pause_ns = 500'000;
  const std::vector<Task>& tasks = recording.graph.tasks;
  const auto can_be_captured = [&](TaskId id) {
    const trace::GpuOperation* work = operation_of(recording, tasks[id].partner);
    const bool waits = calls::waits(tasks[id].call_class,
                                    work != nullptr && work->host_memory == trace::MemoryKind::pageable);
    return tasks[id].kind == TaskKind::gpu_call && !waits && tasks[id].call_class != CallClass::allocation &&
           tasks[id].call_class != CallClass::graph_launch &&
           tasks[id].end_ns - tasks[id].start_ns < longest_pause_ns;
  };
  std::vector<bool> is_captured(tasks.size());
  size_t all_launches = 0;
  for (TaskId first = 1, end = 1; first < tasks.size(); first = std::max(end, first + 1)) {
    size_t launches = 0;
    size_t starved = 0;
    for (end = first; can_be_captured(end); ++end) {
      if (end > first &&
          (!follows_call(recording, end) || tasks[end].start_ns - tasks[end - 1].end_ns > longest_pause_ns))
        break;
      launches += static_cast<size_t>(tasks[end].partner != none);
      starved += static_cast<size_t>(found_its_stream_empty(recording, end));
    }
    if (launches < least_launches || 2 * starved < launches) continue;
    all_launches += launches;
    // The first call stays, as the graph's launch.
    std::fill(is_captured.begin() + first + 1, is_captured.begin() + end, true);
  }
  int64_t host_ns = 0;
  Chosen(recording, [&](TaskId id, const Task& /*task*/) {
    return is_captured[id];
  }).for_edges([&](size_t index, const Edge& edge, const Task& /*task*/) {
    if (edge.role == Role::wake_up) return;
    host_ns += edge.ns;
    scenario.limit(index, 0);
  });
  if (all_launches == 0) return "";
  return fmt::format(
      "{} launches come in runs that mostly find the GPU idle, and the host spends {} on each.", all_launches,
      format_nanoseconds(host_ns / static_cast<int64_t>(all_launches)));
}

std::string drop_syncs(const Recording& recording, Scenario& scenario) {
  const std::vector<Task>& tasks = recording.graph.tasks;
  // A wait is needed if there was a download since the last, or if it precedes anything but more work for the
  // GPU.
  const auto neighbour = [&](TaskId id, int step) {
    for (TaskId at = id + step; tasks[at].kind == TaskKind::gpu_call || tasks[at].kind == TaskKind::step_mark;
         at += step) {
      if (tasks[at].partner != none || calls::is_sync(tasks[at].call_class)) return at;
    }
    return none;
  };
  const Chosen syncs(recording, [&](TaskId id, const Task& task) {
    if (task.kind != TaskKind::gpu_call || !calls::is_sync(task.call_class)) return false;
    const TaskId after = neighbour(id, 1);
    if (after == none || tasks[after].start_ns < task.end_ns || neighbour(id, -1) == none) return false;
    for (TaskId at = neighbour(id, -1); at != none && !calls::is_sync(tasks[at].call_class);
         at = neighbour(at, -1)) {
      if (operation_of(recording, tasks[at].partner)->kind == GpuKind::copy_to_host) return false;
    }
    return true;
  });
  syncs.remove(scenario);
  if (syncs.count == 0) return "";
  return fmt::format("{} the GPU with no download pending, and more work after.",
                     counted(syncs.count, "call") + (syncs.count == 1 ? " waits for" : " wait for"));
}

std::string reuse_memory(const Recording& recording, Scenario& scenario) {
  // The loop runs from the second step or, with no steps, between the first launch and the last.
  int64_t from_ns = INT64_MAX;
  int64_t until_ns = INT64_MIN;
  for (const Task& task : recording.graph.tasks) {
    if (task.kind != TaskKind::gpu_call || task.call_class > CallClass::graph_launch) continue;
    from_ns = std::min(from_ns, task.end_ns);
    until_ns = std::max(until_ns, task.start_ns);
  }
  if (recording.graph.step_bounds.size() > 2)
    from_ns = recording.graph.recorded_ns(recording.graph.step_bounds[1]);
  const Chosen allocations(recording, [&](TaskId /*id*/, const Task& task) {
    return task.call_class == CallClass::allocation && task.start_ns >= from_ns && task.start_ns < until_ns &&
           task.end_ns - task.start_ns < 1'000'000'000;
  });
  if (allocations.count < 4) return "";
  allocations.remove(scenario);
  return fmt::format("{} calls allocate or free memory while the job is under way, and take {}.",
                     allocations.count, format_nanoseconds(allocations.ns));
}

std::string feed_faster(const Recording& recording, Scenario& scenario) {
  using Span = std::pair<int64_t, int64_t>;
  std::map<std::pair<uint32_t, uint32_t>, std::vector<Span>> loading;  // By process and thread.
  std::vector<bool> is_loader(recording.trace.names.size());
  for (size_t name = 0; name < is_loader.size(); ++name) {
    const std::string& text = recording.trace.names[name];
    is_loader[name] = text.starts_with("enumerate(DataLoader)") || text.starts_with("enumerate(DataPipe)") ||
                      text == "data_loading" || text == "dataloader" ||
                      text.find("train_dataloader_next") != std::string::npos;
  }
  int64_t total_ns = 0;
  for (uint32_t process = 0; process < recording.trace.processes.size(); ++process) {
    for (const trace::HostEvent& event : recording.trace.processes[process].events) {
      if (is_loader[event.name]) loading[{process, event.thread}].emplace_back(event.start_ns, event.end_ns);
    }
  }
  for (auto& [thread, spans] : loading) std::ranges::sort(spans);
  for (size_t index = 0; !loading.empty() && index < recording.graph.edges.size(); ++index) {
    const Edge& edge = recording.graph.edges[index];
    const Task& task = recording.graph.tasks[replay::task_of(edge.to)];
    if (edge.role != Role::host_code || task.kind == TaskKind::join || edge.ns <= 0) continue;
    const auto spans =
        loading.find({task.process, recording.trace.processes[task.process].events[task.record].thread});
    if (spans == loading.end()) continue;
    int64_t loading_ns = 0;
    int64_t from_ns = task.start_ns - edge.ns;
    for (auto span = std::ranges::upper_bound(spans->second, from_ns, {}, &Span::second);
         span != spans->second.end() && span->first < task.start_ns; ++span) {
      const int64_t until_ns = std::min(span->second, task.start_ns);
      loading_ns += std::max<int64_t>(until_ns - std::max(span->first, from_ns), 0);
      from_ns = std::max(from_ns, until_ns);
    }
    scenario.limit(index, edge.ns - loading_ns);
    total_ns += loading_ns;
  }
  return total_ns == 0
             ? ""
             : fmt::format("The training thread spends {} fetching batches.", format_nanoseconds(total_ns));
}

std::string warm_up(const Recording& recording, Scenario& scenario) {
  int64_t longest_ns = 0;
  std::string longest;
  for (size_t index = 0; index < recording.graph.edges.size(); ++index) {
    const Edge& edge = recording.graph.edges[index];
    if (edge.role != Role::start_up) continue;
    scenario.limit(index, 0);
    const Task& call = recording.graph.tasks[replay::task_of(edge.from)];
    if (edge.ns <= longest_ns) continue;
    longest_ns = edge.ns;
    longest = recording.trace.names[recording.trace.processes[call.process].events[call.record].name];
  }
  return longest.empty() ? ""
                         : fmt::format("Some calls load or initialise something: {} for one {}.",
                                       format_nanoseconds(longest_ns), shortened(longest, 72));
}

}  // namespace gpuspan::diagnose::fixes
