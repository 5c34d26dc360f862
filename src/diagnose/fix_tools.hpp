#pragma once

// Each `Fix::apply`, and what they share.

#include "diagnose/fixes.hpp"

namespace gpuspan::diagnose::fixes {

using replay::Edge;
using replay::none;
using replay::Role;
using replay::Scenario;
using replay::Task;
using replay::TaskId;
using replay::TaskKind;

std::string use_graphs(const Recording& recording, Scenario& scenario);
std::string drop_syncs(const Recording& recording, Scenario& scenario);
std::string reuse_memory(const Recording& recording, Scenario& scenario);
std::string feed_faster(const Recording& recording, Scenario& scenario);
std::string warm_up(const Recording& recording, Scenario& scenario);

std::string pin_memory(const Recording& recording, Scenario& scenario);
std::string merge_copies(const Recording& recording, Scenario& scenario);
std::string overlap_copies(const Recording& recording, Scenario& scenario);

std::string hide_communication(const Recording& recording, Scenario& scenario);
std::string keep_pace(const Recording& recording, Scenario& scenario);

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
      if (edge.from + 1 == edge.to && replay::is_end(edge.to)) {
        scenario.limit(index, 0);
      } else if (replay::is_end(edge.to)) {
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

inline const trace::GpuOperation* operation_of(const Recording& recording, TaskId id) {
  if (id == none || recording.graph.tasks[id].kind != TaskKind::operation) return nullptr;
  const Task& task = recording.graph.tasks[id];
  return &recording.trace.processes[task.process].gpu_operations[task.record];
}

/// The share of the chosen transfers' time that could be hidden, behind computing that no transfer overlaps
/// yet.
double hideable_share(const Recording& recording, const Chosen& transfers);

inline void scale(Scenario& scenario, size_t index, const Edge& edge, double factor) {
  scenario.limit(index, static_cast<int64_t>(static_cast<double>(edge.ns) * factor));
}

}  // namespace gpuspan::diagnose::fixes
