#include "cli/report.hpp"

#include <CLI/CLI.hpp>

#include "cli/load.hpp"
#include "report/trace_document.hpp"

namespace gpuspan::cli {

CLI::App* add_report_command(CLI::App& app, ReportOptions& options) {
  CLI::App* command =
      app.add_subcommand("report", "Say where a traced job's time goes, and what to fix first");
  command->footer("Example:\n  gpuspan report trace.json.gz --html report.html");
  command->add_option("traces", options.traces, "Each is one job: a trace file, or a folder of its ranks")
      ->required()
      ->option_text("TRACE...");
  add_output_options(*command, options.output);
  return command;
}

ExitStatus run_report(const ReportOptions& options) {
  for (const std::string& path : options.traces) {
    check_outside_trace(options.output.json, path);
    check_outside_trace(options.output.html, path);
  }
  check_distinct_files({options.output.json, options.output.html});
  const Output output(options.output);
  std::vector<report::Document> jobs;
  for (const std::string& path : options.traces) {
    const trace::Trace trace = load_with_progress(path);
    show_progress("replaying " + path);
    jobs.push_back(report::trace_document(path, trace));
  }
  output.finish(jobs.size() == 1 ? jobs[0] : report::jobs_document(jobs), true);
  return ExitStatus::done;
}

}  // namespace gpuspan::cli
