#pragma once

#include "base/error.hpp"
#include "cli/output_options.hpp"
#include "trace/selection.hpp"

namespace gpuspan::cli {

struct ExportOptions {
  std::string trace;
  std::string output;
  std::string format;  ///< Empty where the output's extension tells.
  trace::Selection selection;
};

CLI::App* add_export_command(CLI::App& app, ExportOptions& options);

ExitStatus run_export(const ExportOptions& options);

}  // namespace gpuspan::cli
