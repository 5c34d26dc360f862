#pragma once

#include "suite/harness/workload.hpp"

namespace gpuspan::suite::adfa {

/// Collective.
std::unique_ptr<Workload> make_workload(Job& job);

}  // namespace gpuspan::suite::adfa
