#pragma once

#include "base/input_window.hpp"
#include "trace/job_builder.hpp"

namespace gpuspan::trace {

/// Reads the JSON of PyTorch's profiler as one process. Throws NotATrace for JSON with no list of events.
void read_kineto_file(InputWindow& input, JobBuilder& job);

}  // namespace gpuspan::trace
