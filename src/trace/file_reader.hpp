#pragma once

#include <filesystem>

#include "trace/trace.hpp"

namespace gpuspan::trace {

/// Loads one native trace file, or a folder with one for each process, and aligns the hosts' clocks.
/// A file that is cut off or damaged gives what came before that point.
Trace load_trace(const std::filesystem::path& path);

}  // namespace gpuspan::trace
