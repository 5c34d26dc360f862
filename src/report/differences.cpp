#include "report/differences.hpp"

#include <algorithm>
#include <cmath>

namespace gpuspan::report {

std::vector<double> checked_times(std::vector<double> times, const NamedResult& source) {
  if (times.empty() ||
      !std::ranges::all_of(times, [](double time) { return time > 0 && std::isfinite(time); }))
    fail(ExitStatus::bad_input, "{}: a time or a rate in it is not a positive number", source.name);
  return times;
}

void add_change(nlohmann::json& row, const diagnose::Change& change) {
  row["change"] = change.share;
  row["noise"] = change.noise ? nlohmann::json(*change.noise) : nlohmann::json();
  row["outcome"] = change.outcome();
}

std::string describe(const diagnose::Change& change) {
  const std::string noise =
      change.noise ? fmt::format("noise {:.1f}%", 100 * *change.noise) : "noise unknown";
  if (change.outcome() == "same")
    return fmt::format("shows no change beyond noise ({:+.1f}%, {})", 100 * change.share, noise);
  return fmt::format("takes {:.1f}% {} ({})", 100 * std::abs(change.share),
                     change.share > 0 ? "longer" : "less time", noise);
}

}  // namespace gpuspan::report
