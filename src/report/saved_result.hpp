#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>

namespace gpuspan::report {

/// What some command's `--json` wrote, or nothing for any other file. Of a trace, only the start is read.
std::optional<nlohmann::json> read_saved_result(const std::filesystem::path& path);

}  // namespace gpuspan::report
