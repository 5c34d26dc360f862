#pragma once

#include <nlohmann/json_fwd.hpp>

#include "suite/harness/trace_shipper.hpp"
#include "suite/harness/workload.hpp"

namespace gpuspan::suite {

/// Collective. Warms up, times repetitions until their median is stable, records further ones as regions
/// named after the workload, and verifies the answer. Returns the run's record, whose `verified` is the same
/// on every rank.
nlohmann::json measure(Workload& workload, Job& job);

}  // namespace gpuspan::suite
