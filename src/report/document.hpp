#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace gpuspan::report {

enum class Format { plain, seconds, share, spread, rate, check };

struct Column {
  std::string heading;
  std::string pointer;  ///< A JSON pointer into the row. A rate's unit is the row's `unit`.
  Format format = Format::plain;
};

/// A view for people of one array in the document's data.
struct Table {
  std::string title;
  std::string rows_key;
  std::vector<Column> columns;
};

/// A command's result, which each renderer shows in full.
struct Document {
  std::vector<std::string> verdict;
  std::vector<Table> tables;
  std::vector<std::string> notes;
  nlohmann::json data = nlohmann::json::object();
};

/// Sentences are wrapped to `width` columns, and control characters are made visible.
std::string render_terminal(const Document& document, size_t width);
std::string render_json(const Document& document);

}  // namespace gpuspan::report
