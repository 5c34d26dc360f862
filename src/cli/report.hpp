#pragma once

#include "base/error.hpp"
#include "cli/output_options.hpp"

namespace gpuspan::cli {

struct ReportOptions {
  std::vector<std::string> traces;
  OutputPaths output;
};

CLI::App* add_report_command(CLI::App& app, ReportOptions& options);

ExitStatus run_report(const ReportOptions& options);

}  // namespace gpuspan::cli
