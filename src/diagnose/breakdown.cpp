#include "diagnose/breakdown.hpp"

#include <numeric>

namespace gpuspan::diagnose {
namespace {

using replay::Role;

size_t middling(std::vector<size_t> steps, const std::vector<int64_t>& durations) {
  std::ranges::sort(steps, {}, [&](size_t step) { return durations[step]; });
  return steps[steps.size() / 2];
}

}  // namespace

Part part_of(Role role) {
  switch (role) {
    case Role::kernel:
    case Role::earlier_work: return Part::gpu;
    case Role::copy: return Part::copy;
    case Role::communication: return Part::communication;
    case Role::launch_call:
    case Role::launch_delay: return Part::launch;
    case Role::wake_up:
    case Role::sync_call: return Part::sync;
    case Role::host_code:
    case Role::other_call:
    case Role::start_up: return Part::host;
    case Role::unexplained: break;
  }
  return Part::unexplained;
}

int64_t Breakdown::total_ns() const { return std::accumulate(ns.begin(), ns.end(), int64_t{0}); }
Part Breakdown::largest() const { return static_cast<Part>(std::ranges::max_element(ns) - ns.begin()); }

Breakdown break_down(const replay::Graph& graph, const replay::Timing& timing, int64_t from_ns,
                     int64_t until_ns) {
  Breakdown breakdown;
  timing.walk_back(graph.finish(), from_ns, [&](uint32_t edge, int64_t start_ns, int64_t end_ns) {
    if (start_ns >= until_ns) return true;
    end_ns = std::min(end_ns, until_ns);
    const Role role = graph.edges[edge].role;
    breakdown.ns[static_cast<size_t>(part_of(role))] += end_ns - start_ns;
    if (role == Role::start_up) breakdown.start_up_ns += end_ns - start_ns;
    if (role == Role::earlier_work) breakdown.earlier_work_ns += end_ns - start_ns;
    return true;
  });
  return breakdown;
}

std::optional<Steps> find_steps(const replay::Timing& timing) {
  const std::vector<int64_t> durations = timing.step_durations();
  if (durations.empty()) return std::nullopt;
  Steps steps{durations.size()};
  for (size_t step = durations.size() >= 3 ? 1 : 0; step < durations.size(); ++step)
    steps.steady.push_back(step);
  const int64_t usual_ns = durations[middling(steps.steady, durations)];
  if (usual_ns == 0) return std::nullopt;
  if (2 * durations.back() < usual_ns) steps.steady.pop_back();
  steps.median = middling(steps.steady, durations);
  return steps;
}

int64_t median_step_ns(const Steps& steps, const replay::Timing& timing) {
  const std::vector<int64_t> durations = timing.step_durations();
  return durations[middling(steps.steady, durations)];
}

}  // namespace gpuspan::diagnose
