#include "cli/output_options.hpp"

#include <CLI/CLI.hpp>
#include <filesystem>
#include <set>

#include "base/error.hpp"

namespace gpuspan::cli {
namespace {

namespace fs = std::filesystem;

void add_path(CLI::App& command, const std::string& name, std::string& path, const std::string& help) {
  command.add_option(name, path, help)->type_name("FILE")->transform([name](const std::string& text) {
    if (text.empty()) fail(ExitStatus::bad_input, "{} was given an empty value", name);
    return text == "/dev/stdout" ? "-" : text;
  });
}

fs::path identity(const std::string& path) {
  std::error_code ignored;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path), ignored);
  return resolved.empty() ? fs::path(path) : resolved;
}

}  // namespace

void add_output_options(CLI::App& command, OutputPaths& paths) {
  add_path(command, "--json", paths.json, "Also write the result as JSON; with -, print only that");
  add_path(command, "--html", paths.html, "Also write the result as one web page, with charts");
}

void check_distinct_files(const std::vector<std::string>& paths) {
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    if (path.empty() || path == "-" || seen.insert(identity(path)).second) continue;
    fail(ExitStatus::bad_input, "{} is given twice, and would be overwritten", path);
  }
}

void check_outside_trace(const std::string& output, const std::string& input) {
  if (output.empty() || output == "-") return;
  check_distinct_files({input, output});
  std::error_code ignored;
  bool is_inside = fs::equivalent(identity(output).parent_path(), input, ignored);
  // The folder may hold links to files elsewhere.
  for (const fs::path& file : fs::directory_iterator(input, ignored))
    is_inside = is_inside || fs::equivalent(file, output, ignored);
  if (is_inside) fail(ExitStatus::bad_input, "{} is inside the trace {}; write it elsewhere", output, input);
}

}  // namespace gpuspan::cli
