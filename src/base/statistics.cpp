#include "base/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gpuspan {
namespace {

double quantile(const std::vector<double>& sorted, double share) {
  const double position = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  const size_t above = std::min(below + 1, sorted.size() - 1);
  return std::lerp(sorted[below], sorted[above], position - std::floor(position));
}

}  // namespace

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return quantile(samples, 0.5);
}

double mean(const std::vector<double>& samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
}

double relative_spread(std::vector<double> samples) {
  std::ranges::sort(samples);
  return (quantile(samples, 0.75) - quantile(samples, 0.25)) / 2 / quantile(samples, 0.5);
}

bool median_is_stable(const std::vector<double>& samples) {
  // A box plot's notch: the median is within 1.58 IQR / sqrt(n).
  const double notch = 1.58 * 2 * relative_spread(samples) / std::sqrt(static_cast<double>(samples.size()));
  return samples.size() >= 5 && notch <= 0.02;
}

}  // namespace gpuspan
