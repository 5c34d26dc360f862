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

}  // namespace gpuspan::cli
