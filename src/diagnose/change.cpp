#include "diagnose/change.hpp"

#include <cmath>

#include "base/statistics.hpp"

namespace gpuspan::diagnose {
namespace {

/// Half the median's 95% interval. It rests on quartiles, so that one disturbed sample hides no change.
double median_margin(const std::vector<double>& samples) {
  const auto count = static_cast<double>(samples.size());
  const double interquartile_range = 2 * relative_spread(samples) * median(samples);
  // 1.96 standard errors of a normal sample's median, widened because few samples understate the range.
  return 1.82 * interquartile_range / std::sqrt(count) * count / (count - 1.5);
}

}  // namespace

std::string_view Change::outcome() const {
  if (std::abs(share) <= noise.value_or(0)) return "same";
  return share > 0 ? "slower" : "faster";
}

Change measure_change(const std::vector<double>& a_times, const std::vector<double>& b_times) {
  const double a_median = median(a_times);
  Change change{(median(b_times) - a_median) / a_median};
  if (a_times.size() >= 3 && b_times.size() >= 3)
    change.noise = std::hypot(median_margin(a_times), median_margin(b_times)) / a_median;
  return change;
}

}  // namespace gpuspan::diagnose
