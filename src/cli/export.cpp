#include "cli/export.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>

#include "base/atomic_file.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/interrupt.hpp"
#include "cli/load.hpp"
#include "cli/whole_number.hpp"
#include "trace/export.hpp"

namespace gpuspan::cli {
namespace {

namespace fs = std::filesystem;

struct ExportFormat {
  std::string_view name;
  std::vector<fs::path> extensions;
  void (*write)(const trace::Trace&, const fs::path&);
};

ExportFormat choose_format(const ExportOptions& options) {
  const std::array<ExportFormat, 3> formats{
      {{"perfetto", {".pftrace", ".perfetto-trace", ".perfetto"}, trace::export_perfetto},
       {"sqlite", {".sqlite", ".sqlite3", ".db"}, trace::export_sqlite},
       {"csv", {".csv"}, trace::export_csv}}};
  const fs::path extension = fs::path(options.output).extension();
  for (const ExportFormat& format : formats) {
    if (options.format.empty() ? std::ranges::count(format.extensions, extension) > 0
                               : options.format == format.name)
      return format;
  }
  fail(ExitStatus::bad_input, "{}: end its name in .pftrace, .sqlite or .csv, or give --format",
       options.output);
}

void add_time(CLI::App& command, const std::string& name, int64_t& time_ns, const std::string& help) {
  const auto assign = [&time_ns](const std::string& text) { time_ns = parse_offset_ns(text); };
  command.add_option_function<std::string>(name, assign, help)->type_name("TIME");
}

}  // namespace

CLI::App* add_export_command(CLI::App& app, ExportOptions& options) {
  CLI::App* command = app.add_subcommand("export", "Write a trace for Perfetto, as SQLite or as CSV");
  command->footer(
      "Example:\n  gpuspan export ranks/ --output step.pftrace --from 1.2s --to 1.5s --ranks 0,7");
  command->add_option("trace", options.trace, "A trace file, or a folder of its ranks")
      ->required()
      ->option_text("TRACE");
  command->add_option("-o,--output", options.output, "Ends in .pftrace, .sqlite or .csv; - prints it")
      ->required()
      ->option_text("FILE");
  command->add_option("--format", options.format, "Default: told from the output's name")
      ->check(CLI::IsMember({"perfetto", "sqlite", "csv"}))
      ->option_text("perfetto|sqlite|csv");
  add_time(*command, "--from", options.selection.from_ns,
           "Leave out what ends earlier, from the trace's start");
  add_time(*command, "--to", options.selection.to_ns, "Leave out what starts later");
  const auto take_ranks = [&ranks = options.selection.ranks](const std::vector<std::string>& items) {
    for (const std::string& item : items)
      ranks.push_back(static_cast<int>(whole_number("--ranks", item, 0, INT32_MAX)));
  };
  command->add_option_function<std::vector<std::string>>("--ranks", take_ranks, "Default: all")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->option_text("N,N...");
  return command;
}

ExitStatus run_export(const ExportOptions& options) {
  if (options.selection.from_ns > options.selection.to_ns)
    fail(ExitStatus::bad_input, "--from is after --to");
  if (options.output.empty()) fail(ExitStatus::bad_input, "--output was given an empty value");
  const ExportFormat format = choose_format(options);
  const std::string output = options.output == "-" ? "/dev/stdout" : options.output;
  check_outside_trace(output, options.trace);
  check_writable(output);

  trace::Trace trace = load_with_progress(options.trace);
  for (const std::string& note : trace.notes) print_error("note: " + note);
  trace::narrow(trace, options.selection);
  show_progress(is_stream(output) ? "" : "writing " + output);
  clean_up_on_interrupt();
  format.write(trace, output);
  print_error(fmt::format("wrote {} to {}", counted(trace::count_records(trace), "record"), output));
  return ExitStatus::done;
}

}  // namespace gpuspan::cli
