#pragma once

#include <filesystem>

namespace gpuspan::trace {

/// Has the nsys on PATH export `report` into `folder`, and returns the database. Only nsys reads its reports,
/// so without it the error gives the command to run elsewhere.
std::filesystem::path export_nsys_report(const std::filesystem::path& report,
                                         const std::filesystem::path& folder);

}  // namespace gpuspan::trace
