#pragma once

#include <string>

#include "diagnose/time_split.hpp"

namespace gpuspan::diagnose {

struct Bottleneck {
  Activity activity = Activity::compute;
  std::string explanation;  ///< Completes "This run ...", with no full stop.
};

/// Compute, where that is at least three quarters of the time; otherwise the largest of the losses.
/// The split must hold some time.
Bottleneck find_bottleneck(const trace::Trace& trace, const TimeSplit& split);

}  // namespace gpuspan::diagnose
