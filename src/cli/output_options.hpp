#pragma once

#include <string>
#include <vector>

#include "cli/output.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace gpuspan::cli {

/// Declares `--json` and `--html`, which parsing writes to `paths`.
void add_output_options(CLI::App& command, OutputPaths& paths);

/// Throws if two of the paths lead to one file. An empty path and "-" name no file.
void check_distinct_files(const std::vector<std::string>& paths);

/// Throws if `output` is the trace `input`, or lies in its folder, where it would replace or pass for a rank.
void check_outside_trace(const std::string& output, const std::string& input);

}  // namespace gpuspan::cli
