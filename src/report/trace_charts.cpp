#include "report/trace_charts.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>

namespace gpuspan::report {
namespace {

using diagnose::Part;

constexpr size_t bucket_count = 4000;
constexpr size_t most_lanes = 40;

class LaneSums {
 public:
  explicit LaneSums(int64_t duration_ns)
      : buckets_per_ns_(static_cast<double>(bucket_count) /
                        static_cast<double>(std::max<int64_t>(duration_ns, 1))),
        sums_(bucket_count) {}

  void add(int64_t from_ns, int64_t to_ns, Part part) {
    const double from = static_cast<double>(from_ns) * buckets_per_ns_;
    const double to = static_cast<double>(to_ns) * buckets_per_ns_;
    for (auto bucket = static_cast<size_t>(from); bucket < bucket_count && static_cast<double>(bucket) < to;
         ++bucket) {
      const auto edge = static_cast<double>(bucket);
      sums_[bucket][static_cast<size_t>(part)] += std::min(to, edge + 1) - std::max(from, edge);
    }
  }

  [[nodiscard]] TimelineChart::Lane lane(std::string label) const {
    TimelineChart::Lane result{std::move(label)};
    for (const auto& parts : sums_) {
      double busy = 0;
      for (const double share : parts) busy += share;
      result.buckets.push_back({static_cast<uint8_t>(std::ranges::max_element(parts) - parts.begin()),
                                static_cast<uint8_t>(std::min(std::ceil(255 * busy), 255.0))});
    }
    return result;
  }

 private:
  double buckets_per_ns_;
  std::vector<std::array<double, diagnose::part_names.size()>> sums_;
};

Part part_of_task(const trace::Trace& trace, const replay::Task& task) {
  if (task.kind == replay::TaskKind::mpi_call) return Part::communication;
  if (task.kind == replay::TaskKind::gpu_call) {
    if (calls::is_sync(task.call_class) || task.call_class == calls::CallClass::poll) return Part::sync;
    return calls::enqueues_work(task.call_class) ? Part::launch : Part::host;
  }
  const trace::GpuOperation& operation = trace.processes[task.process].gpu_operations[task.record];
  if (trace::is_copy(operation.kind)) return Part::copy;
  return replay::is_communication(trace.names[operation.name]) ? Part::communication : Part::gpu;
}

}  // namespace

TimelineChart timeline_chart(const trace::Trace& trace, const replay::Graph& graph,
                             const replay::Timing& timing) {
  TimelineChart chart{
      "Timeline", graph.wall_ns(), {diagnose::part_names.begin(), diagnose::part_names.end()}};
  LaneSums critical(graph.wall_ns());
  timing.walk_back(graph.finish(), 0, [&](uint32_t edge, int64_t from_ns, int64_t to_ns) {
    critical.add(from_ns, to_ns, diagnose::part_of(graph.edges[edge].role));
    return true;
  });
  chart.lanes.push_back(critical.lane("critical path"));

  std::map<std::tuple<uint32_t, bool, uint32_t>, LaneSums>
      lanes;  // By process, host or not, and device or thread.
  for (const replay::Task& task : graph.tasks) {
    if (task.kind == replay::TaskKind::join || task.kind == replay::TaskKind::step_mark) continue;
    const trace::Process& process = trace.processes[task.process];
    const bool is_host = task.kind != replay::TaskKind::operation;
    const std::tuple key(
        task.process, is_host,
        is_host ? process.events[task.record].thread : process.gpu_operations[task.record].device);
    if (lanes.size() + 1 == most_lanes && !lanes.contains(key)) continue;
    lanes.try_emplace(key, graph.wall_ns())
        .first->second.add(task.start_ns - graph.recorded_ns(0), task.end_ns - graph.recorded_ns(0),
                           part_of_task(trace, task));
  }
  for (const auto& [key, sums] : lanes) {
    const auto [process, is_host, id] = key;
    const std::string rank =
        trace.processes.size() > 1 ? fmt::format("rank {} ", trace.processes[process].rank) : "";
    chart.lanes.push_back(sums.lane(fmt::format("{}{} {}", rank, is_host ? "thread" : "GPU", id)));
  }
  return chart;
}

}  // namespace gpuspan::report
