#pragma once

#include "base/input_window.hpp"
#include "trace/job_builder.hpp"

namespace gpuspan::trace {

/// Reads one of gpuspan's own files. One that is cut off or damaged gives what came before that point.
void read_native_file(InputWindow& input, JobBuilder& job);

}  // namespace gpuspan::trace
