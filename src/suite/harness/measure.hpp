#pragma once

#include <nlohmann/json_fwd.hpp>

#include "suite/harness/trace_shipper.hpp"
#include "suite/harness/workload.hpp"

namespace gpuspan::suite {

/// Collective. Warms up, times repetitions until their median is stable, records further ones as regions
/// named after the workload, verifies the answer and writes the output. Rank 0 returns the run's record.
nlohmann::json measure(Workload& workload, Job& job);

}  // namespace gpuspan::suite
