#pragma once

#include <string>
#include <string_view>

#include "report/document.hpp"

namespace gpuspan::cli {

void print_error(std::string_view message);

/// One line on standard error that rewrites itself, if that is a terminal. An empty text removes it.
void show_progress(std::string_view text);

/// Where a command's result goes: the terminal, and `--json`.
class Output {
 public:
  /// Throws now if the file could not be written later.
  explicit Output(std::string json_path);

  /// Rewrites the file, so that what is known so far survives anything.
  void save(const report::Document& document) const;
  /// Once, at the end. A document with no results holds only errors, which have been printed, and it does not
  /// replace an earlier file.
  void finish(const report::Document& document, bool has_results) const;

 private:
  void write_json(const report::Document& document) const;

  std::string json_path_;
};

}  // namespace gpuspan::cli
