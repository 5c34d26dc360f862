#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "base/text.hpp"
#include "report/cell.hpp"
#include "report/document.hpp"

namespace gpuspan::report {
namespace {

using nlohmann::json;

std::string render_table(const Table& table, const json& rows) {
  const size_t shown = std::min(rows.size(), table.most_rows);
  std::vector<std::string> lines(shown + 1);
  for (const Column& column : table.columns) {
    std::vector<Cell> cells{{column.heading}};
    for (size_t row = 0; row < shown; ++row) cells.push_back(format_cell(rows[row], column));
    const size_t width =
        std::ranges::max(cells, {}, [](const Cell& cell) { return cell.text.size(); }).text.size();
    const bool to_right = std::ranges::any_of(cells, &Cell::is_number);
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(width - cells[i].text.size(), ' ');
      lines[i] += "  " + (to_right ? padding + cells[i].text : cells[i].text + padding);
    }
  }
  std::string text = table.title + "\n";
  for (const std::string& line : lines) text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  if (shown < rows.size()) text += "  (--html and --json have more rows)\n";
  return text;
}

std::string wrap(const std::string& sentence, size_t width) {
  std::istringstream words(printable(sentence));
  std::string text;
  std::string line;
  for (std::string word; words >> word; line += word) {
    if (line.empty()) continue;
    if (line.size() + 1 + word.size() > width) {
      text += line + "\n";
      line = " ";
    }
    line += " ";
  }
  return text + line + "\n";
}

}  // namespace

std::string render_terminal(const Document& document, size_t width) {
  std::string text;
  for (const std::string& sentence : document.verdict) text += wrap(sentence, width);
  for (size_t number = 0; const Advice& advice : document.advice) {
    text += "\n" + wrap(fmt::format("{}. {}", ++number, advice.headline), width);
    text += wrap("- Seen: " + advice.evidence, width) + wrap("- Fix: " + advice.fix, width);
  }
  for (const Table& table : document.tables) {
    const json& rows = document.data.at(table.rows_key);
    if (!rows.empty()) text += "\n" + render_table(table, rows);
  }
  if (!document.notes.empty()) text += "\n";
  for (const std::string& note : document.notes) text += wrap("Note: " + note, width);
  return text;
}

std::string render_json(const Document& document) {
  json all = document.data;
  all["schema"] = 1;
  all["verdict"] = document.verdict;
  all["notes"] = document.notes;
  return all.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
}

}  // namespace gpuspan::report
