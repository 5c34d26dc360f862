#pragma once

#include <string>

#include "trace/trace.hpp"

namespace gpuspan::cli {

/// Loads one job, with a progress bar on a terminal.
trace::Trace load_with_progress(const std::string& path);

}  // namespace gpuspan::cli
