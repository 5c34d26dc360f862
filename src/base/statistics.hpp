#pragma once

#include <vector>

namespace gpuspan {

// Each of these needs at least one sample.

double median(std::vector<double> samples);

double mean(const std::vector<double>& samples);

/// Half the interquartile range, as a share of the median.
double relative_spread(std::vector<double> samples);

/// Whether there are five samples or more, and they fix the median to 2% with about 95% confidence.
bool median_is_stable(const std::vector<double>& samples);

}  // namespace gpuspan
