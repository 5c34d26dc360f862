#pragma once

#include "base/error.hpp"
#include "cli/output_options.hpp"

namespace gpuspan::cli {

struct CompareOptions {
  std::string a;
  std::string b;
  std::optional<double> fail_above;
  OutputPaths output;
};

CLI::App* add_compare_command(CLI::App& app, CompareOptions& options);

ExitStatus run_compare(const CompareOptions& options);

}  // namespace gpuspan::cli
