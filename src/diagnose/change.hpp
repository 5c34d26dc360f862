#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace gpuspan::diagnose {

/// How B's median time differs from A's. Both figures are shares of A's.
struct Change {
  double share = 0;             ///< Above 0 where B is slower.
  std::optional<double> noise;  ///< Half the 95% interval. Unknown unless both have three samples.

  [[nodiscard]] bool is_slower_by_over(double threshold) const {
    return share - noise.value_or(0) > threshold;
  }

  /// "slower", "faster", or "same" within the noise.
  [[nodiscard]] std::string_view outcome() const;
};

/// Each side needs at least one time, and a positive median.
Change measure_change(const std::vector<double>& a_times, const std::vector<double>& b_times);

/// The same of the means, which stalls move even if most samples have none.
Change measure_mean_change(const std::vector<double>& a_times, const std::vector<double>& b_times);

}  // namespace gpuspan::diagnose
