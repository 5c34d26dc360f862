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

double mean_margin(const std::vector<double>& samples) {
  const auto count = static_cast<double>(samples.size());
  const double centre = mean(samples);
  double squares = 0;
  for (const double sample : samples) squares += (sample - centre) * (sample - centre);
  return 1.96 * std::sqrt(squares / (count - 1) / count) * count / (count - 1.5);
}

Change change_of(const std::vector<double>& a_times, const std::vector<double>& b_times, auto centre,
                 auto margin) {
  const double a_centre = centre(a_times);
  Change change{(centre(b_times) - a_centre) / a_centre};
  if (a_times.size() >= 3 && b_times.size() >= 3)
    change.noise = std::hypot(margin(a_times), margin(b_times)) / a_centre;
  return change;
}

}  // namespace

std::string_view Change::outcome() const {
  if (std::abs(share) <= noise.value_or(0)) return "same";
  return share > 0 ? "slower" : "faster";
}

Change measure_change(const std::vector<double>& a_times, const std::vector<double>& b_times) {
  return change_of(a_times, b_times, median, median_margin);
}

Change measure_mean_change(const std::vector<double>& a_times, const std::vector<double>& b_times) {
  return change_of(a_times, b_times, mean, mean_margin);
}

}  // namespace gpuspan::diagnose
