#pragma once

#include "diagnose/breakdown.hpp"
#include "diagnose/places.hpp"

namespace gpuspan::diagnose {

/// The times, up to a GPU's last operation, at which it did nothing for one reason.
struct IdleGaps {
  Part cause = Part::host;
  Place place;
  size_t count = 0;
  int64_t ns = 0;
  int64_t longest_ns = 0;
};

/// Gives each gap to the largest part of the critical path that led to its end. Most idle time first.
std::vector<IdleGaps> explain_idle_gaps(const trace::Trace& trace, const replay::Graph& graph,
                                        const replay::Timing& timing, const Places& places);

}  // namespace gpuspan::diagnose
