#include "diagnose/idle_gaps.hpp"

#include <map>

namespace gpuspan::diagnose {
namespace {

using replay::TaskId;

/// The place is that of the cause's longest piece.
std::pair<Part, Place> explain(const replay::Graph& graph, const replay::Timing& timing, const Places& places,
                               TaskId next, int64_t idle_from_ns) {
  struct Piece {
    int64_t ns = 0;
    int64_t middle_ns = 0;
    TaskId task = 0;
  };
  Breakdown sums;
  std::array<Piece, part_names.size()> longest{};
  timing.walk_back(replay::start_of(next), idle_from_ns, [&](uint32_t index, int64_t from_ns, int64_t to_ns) {
    const replay::Edge& edge = graph.edges[index];
    const auto part = static_cast<size_t>(part_of(edge.role));
    sums.ns[part] += to_ns - from_ns;
    if (to_ns - from_ns > longest[part].ns)
      longest[part] = {to_ns - from_ns, (from_ns + to_ns) / 2, replay::task_of(edge.to)};
    return true;
  });
  const Piece& piece = longest[static_cast<size_t>(sums.largest())];
  return {sums.largest(), places.of(piece.task, graph.recorded_ns(0) + piece.middle_ns)};
}

}  // namespace

std::vector<IdleGaps> explain_idle_gaps(const trace::Trace& trace, const replay::Graph& graph,
                                        const replay::Timing& timing, const Places& places) {
  std::map<std::pair<uint32_t, uint32_t>, std::vector<TaskId>> by_device;
  for (TaskId id = 0; id < graph.tasks.size(); ++id) {
    const replay::Task& task = graph.tasks[id];
    if (task.kind != replay::TaskKind::operation) continue;
    by_device[{task.process, trace.processes[task.process].gpu_operations[task.record].device}].push_back(id);
  }
  std::map<std::pair<Part, Place>, IdleGaps> groups;
  for (auto& [device, operations] : by_device) {
    std::ranges::sort(operations, {}, [&](TaskId id) { return graph.tasks[id].start_ns; });
    // Before its first operation, a GPU was idle only if the program was what kept it so.
    const Part opening = explain(graph, timing, places, operations[0], 0).first;
    const bool opens_idle = opening != Part::gpu && opening != Part::unexplained;
    int64_t busy_until_ns = opens_idle ? graph.recorded_ns(0) : graph.tasks[operations[0]].start_ns;
    for (const TaskId id : operations) {
      if (const int64_t gap_ns = graph.tasks[id].start_ns - busy_until_ns; gap_ns > 0) {
        const auto key = explain(graph, timing, places, id, busy_until_ns - graph.recorded_ns(0));
        IdleGaps& group = groups.emplace(key, IdleGaps{key.first, key.second}).first->second;
        ++group.count;
        group.ns += gap_ns;
        group.longest_ns = std::max(group.longest_ns, gap_ns);
      }
      busy_until_ns = std::max(busy_until_ns, graph.tasks[id].end_ns);
    }
  }
  std::vector<IdleGaps> all;
  all.reserve(groups.size());
  for (const auto& [key, group] : groups) all.push_back(group);
  std::ranges::stable_sort(all, std::greater(), &IdleGaps::ns);
  return all;
}

}  // namespace gpuspan::diagnose
