#include "diagnose/findings.hpp"

#include <map>

namespace gpuspan::diagnose {
namespace {

Saving saving_of(const Recording& recording, const std::optional<Steps>& steps,
                 const replay::Scenario& scenario) {
  const replay::Timing timing(recording.graph, scenario);
  return {recording.timing.wall_ns() - timing.wall_ns(),
          steps ? std::optional(median_step_ns(*steps, timing)) : std::nullopt};
}

/// The named place at which the scenario takes most off the recorded critical path.
Place main_place(const Recording& recording, const replay::Scenario& scenario, const Places& places) {
  std::map<Place, int64_t> removed;
  recording.timing.walk_back(
      recording.graph.finish(), 0, [&](uint32_t index, int64_t from_ns, int64_t to_ns) {
        const replay::Edge& edge = recording.graph.edges[index];
        const int64_t ns = scenario.is_cut(index) ? edge.ns + 1 : edge.ns - scenario.cost(index);
        if (ns > 0)
          removed[places.of(replay::task_of(edge.to),
                            recording.graph.recorded_ns(0) + (from_ns + to_ns) / 2)] += ns;
        return true;
      });
  removed.erase(Place());
  const auto most = std::ranges::max_element(removed, {}, [](const auto& entry) { return entry.second; });
  return most == removed.end() ? Place() : most->first;
}

}  // namespace

std::vector<Finding> price_fixes(const Recording& recording, const std::optional<Steps>& steps,
                                 const Places& places) {
  std::vector<Finding> findings;
  for (const Fix& fix : all_fixes()) {
    replay::Scenario scenario(recording.graph);
    std::string evidence = fix.apply(recording, scenario);
    if (evidence.empty()) continue;
    const Saving alone = saving_of(recording, steps, scenario);
    if (alone.ns <= recording.timing.wall_ns() / 200) continue;
    findings.push_back({&fix, std::move(evidence), main_place(recording, scenario, places), alone});
  }
  std::ranges::stable_sort(findings, std::greater(), [](const Finding& finding) { return finding.alone.ns; });

  replay::Scenario together(recording.graph);
  for (Finding& finding : findings) {
    finding.fix->apply(recording, together);
    finding.with_those_above = saving_of(recording, steps, together);
  }
  return findings;
}

}  // namespace gpuspan::diagnose
