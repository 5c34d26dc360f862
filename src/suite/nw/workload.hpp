#pragma once

#include "suite/harness/workload.hpp"

namespace gpuspan::suite::nw {

/// Collective.
std::unique_ptr<Workload> make_workload(Job& job);

}  // namespace gpuspan::suite::nw
