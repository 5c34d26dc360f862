#include "cli/compare.hpp"

#include <CLI/CLI.hpp>

#include "base/units.hpp"
#include "cli/load.hpp"
#include "report/comparison.hpp"
#include "report/saved_result.hpp"
#include "report/trace_document.hpp"

namespace gpuspan::cli {
namespace {

/// A trace is freed before the next is loaded.
report::NamedResult result_of(const std::string& path) {
  if (std::optional<nlohmann::json> saved = report::read_saved_result(path)) return {path, std::move(*saved)};
  const trace::Trace trace = load_with_progress(path);
  show_progress("replaying " + path);
  report::Document document = report::trace_document(path, trace);
  document.data["notes"] = document.notes;
  return {path, std::move(document.data)};
}

}  // namespace

CLI::App* add_compare_command(CLI::App& app, CompareOptions& options) {
  CLI::App* command =
      app.add_subcommand("compare", "Say what changed between two traces or two bench results");
  command->footer("Example:\n  gpuspan compare main.json branch.json --fail-above 5%");
  command->add_option("A", options.a, "The baseline: a trace, or the JSON of bench or report")
      ->required()
      ->option_text(" ");
  command->add_option("B", options.b, "What is judged against it")->required()->option_text(" ");
  command
      ->add_option_function<std::string>(
          "--fail-above",
          [&options](const std::string& text) { options.fail_above = parse_percentage(text); },
          "Exit with 1 if B is slower by more than this, beyond noise")
      ->type_name("N%");
  add_output_options(*command, options.output);
  return command;
}

ExitStatus run_compare(const CompareOptions& options) {
  check_distinct_files({options.output.json, options.output.html});
  for (const std::string& input : {options.a, options.b}) {
    check_outside_trace(options.output.json, input);
    check_outside_trace(options.output.html, input);
  }
  const Output output(options.output);
  const report::NamedResult a = result_of(options.a);
  const report::Comparison comparison = report::compare_results(a, result_of(options.b), options.fail_above);
  output.finish(comparison.document, true);
  return comparison.status;
}

}  // namespace gpuspan::cli
