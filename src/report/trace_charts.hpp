#pragma once

#include "diagnose/breakdown.hpp"
#include "report/document.hpp"

namespace gpuspan::report {

/// The critical path, then each GPU and each host thread that drives one, as far as 40 lanes go.
TimelineChart timeline_chart(const trace::Trace& trace, const replay::Graph& graph,
                             const replay::Timing& timing);

}  // namespace gpuspan::report
