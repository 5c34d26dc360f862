#pragma once

#include <filesystem>

#include "trace/job_builder.hpp"
#include "trace/load.hpp"

namespace gpuspan::trace {

/// Reads Nsight Systems' SQLite export, with one process for each that used CUDA or MPI. Throws NotATrace for
/// any other database. `is_cut_off` tells of a loss that the database itself may not show.
void read_nsys_file(const std::filesystem::path& path, bool is_cut_off, JobBuilder& job,
                    const LoadProgress& progress);

}  // namespace gpuspan::trace
