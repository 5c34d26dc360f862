#pragma once

#include <filesystem>
#include <functional>

#include "trace/trace.hpp"

namespace gpuspan::trace {

/// Told the share of the input that has been read, from 0 to 1, on the caller's thread.
using LoadProgress = std::function<void(double)>;

/// Loads one job: a file, or a folder with one for each rank. Reads gpuspan's own files, Kineto JSON and
/// Nsight Systems SQLite, plain or gzip. Throws gpuspan::Error for anything else, and for a capture with no
/// GPU work that is not gpuspan's own.
Trace load_job(const std::filesystem::path& path, const LoadProgress& progress = {});

}  // namespace gpuspan::trace
