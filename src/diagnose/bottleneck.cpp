#include "diagnose/bottleneck.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace gpuspan::diagnose {
namespace {

std::string explain_waiting(const trace::Trace& trace, const TimeSplit& split, const std::string& share) {
  const auto worst = std::ranges::max_element(split.waited_for_ns);
  if (*worst * 3 < split.ns[static_cast<size_t>(Activity::waiting)] * 2) {
    return fmt::format(
        "is held back by ranks waiting for each other ({} of the time), with no one rank to blame", share);
  }
  const trace::Process& late = trace.processes[worst - split.waited_for_ns.begin()];
  return fmt::format("is held back by waiting ({} of the time), mostly for rank {} on {}", share, late.rank,
                     late.host);
}

std::string explain(const trace::Trace& trace, const TimeSplit& split, Activity activity) {
  const std::string share = fmt::format("{:.0f}%", 100 * split.share(activity));
  std::set<std::string> hosts;
  for (const trace::Process& process : trace.processes) hosts.insert(process.host);
  switch (activity) {
    case Activity::compute:
      return fmt::format("is limited by the speed of the {} ({} of the time is computing)",
                         trace.processes.front().gpu_operations.empty() ? "CPU" : "GPU", share);
    case Activity::copies:
      return fmt::format("is held back by the link between host and GPU ({} of the time is copying)", share);
    case Activity::waiting: return explain_waiting(trace, split, share);
    case Activity::network:
      return fmt::format("is held back by {} ({} of the time is moving data)",
                         hosts.size() > 1 ? "the network" : "messages between ranks on one host", share);
    case Activity::host: break;
  }
  return fmt::format("is held back by the CPU ({} of the time the GPU has been given nothing to do)", share);
}

}  // namespace

Bottleneck find_bottleneck(const trace::Trace& trace, const TimeSplit& split) {
  const auto* largest_loss = std::max_element(split.ns.begin() + 1, split.ns.end());
  const Activity activity = split.share(Activity::compute) >= 0.75
                                ? Activity::compute
                                : static_cast<Activity>(largest_loss - split.ns.begin());
  return {activity, explain(trace, split, activity)};
}

}  // namespace gpuspan::diagnose
