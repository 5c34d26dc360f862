#include "diagnose/fixes.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/units.hpp"

namespace gpuspan::diagnose {
namespace {

using calls::CallClass;
using replay::Edge;
using replay::none;
using replay::Role;
using replay::Scenario;
using replay::Task;
using replay::TaskId;
using replay::TaskKind;
using trace::GpuKind;

std::string shown(int64_t ns) { return format_seconds(static_cast<double>(ns) * 1e-9); }

/// The tasks that a fix is about.
class Chosen {
 public:
  Chosen(const Recording& recording, const auto& is_chosen)
      : graph_(recording.graph), chosen_(graph_.tasks.size()) {
    for (TaskId id = 0; id < chosen_.size(); ++id) {
      chosen_[id] = is_chosen(id, graph_.tasks[id]);
      if (!chosen_[id]) continue;
      ++count;
      ns += graph_.tasks[id].end_ns - graph_.tasks[id].start_ns;
    }
  }

  [[nodiscard]] bool has(TaskId id) const { return id != none && chosen_[id]; }

  /// Calls `change(index, edge, task)` for each edge into a chosen task.
  void for_edges(const auto& change) const {
    for (size_t index = 0; count > 0 && index < graph_.edges.size(); ++index) {
      const Edge& edge = graph_.edges[index];
      if (has(replay::task_of(edge.to))) change(index, edge, graph_.tasks[replay::task_of(edge.to)]);
    }
  }

  /// Takes the chosen calls out of the program, with their waits.
  void remove(Scenario& scenario) const {
    for_edges([&](size_t index, const Edge& edge, const Task& /*task*/) {
      if (edge.from + 1 == edge.to && edge.to % 2 == 1) {
        scenario.limit(index, 0);
      } else if (edge.to % 2 == 1) {
        scenario.cut(index);
      }
    });
  }

  size_t count = 0;
  int64_t ns = 0;

 private:
  const replay::Graph& graph_;
  std::vector<bool> chosen_;
};

const trace::GpuOperation* operation_of(const Recording& recording, TaskId id) {
  if (id == none || recording.graph.tasks[id].kind != TaskKind::operation) return nullptr;
  const Task& task = recording.graph.tasks[id];
  return &recording.trace.processes[task.process].gpu_operations[task.record];
}

bool crosses_link(const trace::GpuOperation* copy) {
  return copy != nullptr && (copy->kind == GpuKind::copy_to_device || copy->kind == GpuKind::copy_to_host);
}

bool is_duration(const Edge& edge) { return edge.to % 2 == 1; }

/// Whether `id` follows a call on the same thread.
bool follows_call(const Recording& recording, TaskId id) {
  const Task& task = recording.graph.tasks[id];
  const Task& before = recording.graph.tasks[id - 1];
  const auto& events = recording.trace.processes[task.process].events;
  return before.kind == TaskKind::gpu_call && events[before.record].thread == events[task.record].thread;
}

/// The share of `ns` that there is enough computing to hide.
double hideable_share(const Recording& recording, int64_t ns) {
  int64_t computing_ns = 0;
  for (const Edge& edge : recording.graph.edges) {
    const bool is_cpu_job = recording.trace.processes[recording.graph.tasks[replay::task_of(edge.to)].process]
                                .gpu_operations.empty();
    if (edge.role == (is_cpu_job ? Role::host_code : Role::kernel)) computing_ns += edge.ns;
  }
  return std::min(1.0, static_cast<double>(computing_ns) / static_cast<double>(std::max<int64_t>(ns, 1)));
}

void scale(Scenario& scenario, size_t index, const Edge& edge, double factor) {
  scenario.limit(index, static_cast<int64_t>(static_cast<double>(edge.ns) * factor));
}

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
    for (end = first; can_be_captured(end); ++end) {
      if (end > first &&
          (!follows_call(recording, end) || tasks[end].start_ns - tasks[end - 1].end_ns > longest_pause_ns))
        break;
      launches += static_cast<size_t>(calls::enqueues_work(tasks[end].call_class));
    }
    if (launches < least_launches) continue;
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
  return fmt::format("{} launches come in unbroken runs, and the host spends {} on each.", all_launches,
                     shown(host_ns / static_cast<int64_t>(all_launches)));
}

std::string drop_syncs(const Recording& recording, Scenario& scenario) {
  const std::vector<Task>& tasks = recording.graph.tasks;
  // A wait is needed if it follows a download, or precedes anything but more work for the GPU.
  const auto neighbour = [&](TaskId id, int step) {
    for (TaskId at = id + step; tasks[at].kind == TaskKind::gpu_call || tasks[at].kind == TaskKind::step_mark;
         at += step) {
      if (tasks[at].partner != none || calls::is_sync(tasks[at].call_class)) return at;
    }
    return none;
  };
  const Chosen syncs(recording, [&](TaskId id, const Task& task) {
    if (task.kind != TaskKind::gpu_call || !calls::is_sync(task.call_class)) return false;
    const TaskId before = neighbour(id, -1);
    const TaskId after = neighbour(id, 1);
    const trace::GpuOperation* last =
        before == none ? nullptr : operation_of(recording, tasks[before].partner);
    return before != none && after != none && tasks[after].start_ns >= task.end_ns &&
           (last == nullptr || last->kind != GpuKind::copy_to_host);
  });
  syncs.remove(scenario);
  if (syncs.count == 0) return "";
  return fmt::format("{} the GPU with no download before it, and more work after.",
                     counted(syncs.count, "call") + (syncs.count == 1 ? " waits for" : " wait for"));
}

/// Bytes a nanosecond: the best that a large pinned copy reached here, or else what the GPU's PCIe generation
/// gives.
std::pair<double, const char*> pinned_bandwidth(const trace::Trace& trace) {
  double measured = 0;
  double nominal = 12;
  for (const trace::Process& process : trace.processes) {
    for (const trace::GpuOperation& copy : process.gpu_operations) {
      if (!crosses_link(&copy) || copy.host_memory != trace::MemoryKind::pinned || copy.bytes < 1 << 22 ||
          copy.bytes == trace::unknown_bytes || copy.end_ns == copy.start_ns)
        continue;
      measured = std::max(measured,
                          static_cast<double>(copy.bytes) / static_cast<double>(copy.end_ns - copy.start_ns));
    }
    for (const auto& [device, name] : process.device_names) {
      for (const auto& [model, rate] : {std::pair("A10", 24.0),
                                        {"A30", 24},
                                        {"A40", 24},
                                        {"L4", 24},
                                        {"MI2", 24},
                                        {"RTX 30", 24},
                                        {"RTX 40", 24},
                                        {"H100", 48},
                                        {"H200", 48},
                                        {"B200", 48},
                                        {"MI3", 48}}) {
        if (name.find(model) != std::string::npos) nominal = rate;
      }
    }
  }
  return measured > 0 ? std::pair(measured, "as pinned copies reach in this trace")
                      : std::pair(nominal, "assumed from the GPU's PCIe generation");
}

std::string pin_memory(const Recording& recording, Scenario& scenario) {
  const auto [rate, source] = pinned_bandwidth(recording.trace);
  double bytes = 0;
  const Chosen copies(recording, [&](TaskId id, const Task& /*task*/) {
    const trace::GpuOperation* copy = operation_of(recording, id);
    const bool is_chosen = crosses_link(copy) && copy->host_memory == trace::MemoryKind::pageable &&
                           copy->bytes >= 1 << 16 && copy->bytes != trace::unknown_bytes;
    if (is_chosen) bytes += static_cast<double>(copy->bytes);
    return is_chosen;
  });
  for (size_t index = 0; index < recording.graph.edges.size(); ++index) {
    const Edge& edge = recording.graph.edges[index];
    const TaskId copy = replay::task_of(edge.from);
    if (!copies.has(copy)) continue;
    const trace::GpuOperation& operation = *operation_of(recording, copy);
    if (edge.role == Role::copy)
      scenario.limit(index, static_cast<int64_t>(static_cast<double>(operation.bytes) / rate));
    // An asynchronous upload no longer holds the host.
    const TaskId call = recording.graph.tasks[copy].partner;
    if (call != none && edge.to == replay::end_of(call) && operation.kind == GpuKind::copy_to_device &&
        recording.graph.tasks[call].call_class == CallClass::copy) {
      scenario.cut(index);
    }
  }
  if (copies.count == 0) return "";
  return fmt::format("{} of pageable memory crosses the link at {}; pinned, it would at {} ({}).",
                     format_bytes(bytes),
                     format_rate(bytes * 1e9 / static_cast<double>(std::max<int64_t>(copies.ns, 1)), "B/s"),
                     format_rate(rate * 1e9, "B/s"), source);
}

std::string merge_copies(const Recording& recording, Scenario& scenario) {
  const auto is_tiny = [&](TaskId id) {
    const trace::GpuOperation* copy = operation_of(recording, id);
    return copy != nullptr && trace::is_copy(copy->kind) && copy->bytes < 16384;
  };
  const Chosen copies(recording, [&](TaskId id, const Task& /*task*/) {
    return is_tiny(id) && is_tiny(id - 1) &&
           operation_of(recording, id)->kind == operation_of(recording, id - 1)->kind &&
           operation_of(recording, id)->stream == operation_of(recording, id - 1)->stream;
  });
  if (copies.count < 10) return "";
  copies.for_edges([&](size_t index, const Edge& edge, const Task& /*task*/) {
    if (edge.role != Role::unexplained) scenario.limit(index, 0);
  });
  Chosen(recording, [&](TaskId /*id*/, const Task& task) {
    return task.kind == TaskKind::gpu_call && task.call_class != CallClass::graph_launch &&
           copies.has(task.partner);
  }).remove(scenario);
  return fmt::format("{} copies of under 16 KiB each directly follow another in the same direction.",
                     copies.count);
}

std::string overlap_copies(const Recording& recording, Scenario& scenario) {
  const Chosen copies(recording, [&](TaskId id, const Task& /*task*/) {
    const trace::GpuOperation* copy = operation_of(recording, id);
    return crosses_link(copy) && copy->bytes >= 1 << 18;
  });
  if (copies.count == 0) return "";
  const double hidden = hideable_share(recording, copies.ns);
  for (size_t index = 0; index < recording.graph.edges.size(); ++index) {
    const Edge& edge = recording.graph.edges[index];
    if (edge.role == Role::copy && copies.has(replay::task_of(edge.from)))
      scale(scenario, index, edge, 1 - hidden);
  }
  return fmt::format("Large copies take {}, and there is enough kernel time to hide {:.0f}% of that.",
                     shown(copies.ns), 100 * hidden);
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
                     allocations.count, shown(allocations.ns));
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
  return total_ns == 0 ? "" : fmt::format("The training thread spends {} fetching batches.", shown(total_ns));
}

std::string hide_communication(const Recording& recording, Scenario& scenario) {
  const Chosen all(recording, [&](TaskId id, const Task& task) {
    const trace::GpuOperation* kernel = operation_of(recording, id);
    return task.kind == TaskKind::mpi_call ||
           (kernel != nullptr && replay::is_communication(recording.trace.names[kernel->name]));
  });
  int64_t moving_ns = all.ns;
  for (const replay::Meeting& meeting : recording.graph.meetings) moving_ns -= meeting.waiting_ns;
  if (all.count == 0) return "";
  const double hidden = hideable_share(recording, moving_ns);
  all.for_edges([&](size_t index, const Edge& edge, const Task& /*task*/) {
    if (is_duration(edge)) scale(scenario, index, edge, 1 - hidden);
  });
  return fmt::format(
      "Collectives and messages take {}, and there is enough computing to hide {:.0f}% of that.{}",
      shown(moving_ns), 100 * hidden,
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
                     shown(worst.held_up_ns));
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
  return longest.empty()
             ? ""
             : fmt::format("Calls that normally take microseconds take far longer: {} for one {}.",
                           shown(longest_ns), shortened(longest, 72));
}

}  // namespace

std::span<const Fix> all_fixes() {
  static constexpr std::array<Fix, 10> fixes{{
      {"launch_bound", "The host launches work more slowly than the GPU does it",
       "Capture these runs in a CUDA graph (torch.cuda.graph, or torch.compile with "
       "mode=\"reduce-overhead\"), or fuse the kernels.",
       use_graphs},
      {"needless_sync", "The host waits for the GPU when it need not",
       "Remove the synchronisation, and let the stream keep the order. In PyTorch, pass non_blocking=True to "
       ".to(), and drop torch.cuda.synchronize().",
       drop_syncs},
      {"pageable_copies", "Copies use pageable memory",
       "Allocate the host buffers with cudaHostAlloc, or use pin_memory=True with non_blocking=True.",
       pin_memory},
      {"tiny_copies", "Many tiny copies", "Pack them into one buffer and copy that once.", merge_copies},
      {"copies_not_overlapped", "Copies do not overlap with kernels",
       "Copy the next piece from pinned memory on a second stream while this one is computed.",
       overlap_copies},
      {"allocation_in_loop", "Memory is allocated inside the loop",
       "Allocate once and reuse, or take from a pool with cudaMallocAsync. In PyTorch, do not call "
       "empty_cache().",
       reuse_memory},
      {"input_pipeline", "The GPU waits for its input",
       "Load in the background: raise the DataLoader's num_workers, and set persistent_workers=True.",
       feed_faster},
      {"exposed_communication", "Communication is not hidden behind computing",
       "Start collectives earlier and wait for them later (async_op=True, smaller DDP buckets, MPI_Isend), "
       "or send less.",
       hide_communication},
      {"late_rank", "One rank keeps the others waiting",
       "Compare that rank's work, input and host with the others'. If it is late only at first, start the "
       "recording after a barrier.",
       keep_pace},
      {"start_up", "Start-up is in the recording",
       "This is paid once, as CUDA and its libraries load. Record after a few warm-up steps to see the "
       "steady job.",
       warm_up},
  }};
  return fixes;
}

std::vector<Straggler> find_stragglers(const replay::Graph& graph) {
  std::map<uint32_t, Straggler> by_process;
  for (const replay::Meeting& meeting : graph.meetings) {
    const uint32_t process = graph.tasks[replay::task_of(meeting.last_arrival)].process;
    if (meeting.held_up_ns <= 0) continue;
    Straggler& straggler = by_process.emplace(process, Straggler{process}).first->second;
    straggler.held_up_ns += meeting.held_up_ns;
    ++straggler.times_last;
  }
  std::vector<Straggler> all;
  all.reserve(by_process.size());
  for (const auto& [process, straggler] : by_process) all.push_back(straggler);
  std::ranges::stable_sort(all, std::greater(), &Straggler::held_up_ns);
  return all;
}

}  // namespace gpuspan::diagnose
