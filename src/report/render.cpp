#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/document.hpp"

namespace gpuspan::report {
namespace {

using nlohmann::json;

struct Cell {
  std::string text;
  bool is_number = false;
};

Cell format_cell(const json& row, const Column& column) {
  const json::json_pointer pointer(column.pointer);
  if (!row.contains(pointer) || row[pointer].is_null()) return {"unknown"};
  const json& value = row[pointer];
  switch (column.format) {
    case Format::seconds: return {format_seconds(value), true};
    case Format::nanoseconds: return {format_seconds(value.get<double>() * 1e-9), true};
    case Format::bytes: return {format_bytes(value), true};
    case Format::bytes_per_second: return {format_rate(value, "B/s"), true};
    case Format::share: return {fmt::format("{:.0f}%", 100 * value.get<double>()), true};
    case Format::spread: return {fmt::format("{:.1f}%", 100 * value.get<double>()), true};
    case Format::rate: return {format_rate(value, row.at("unit").get<std::string>()), true};
    case Format::check: return {value.get<bool>() ? "yes" : "NO"};
    case Format::plain: break;
  }
  return {value.is_string() ? printable(value.get<std::string>()) : value.dump(), value.is_number()};
}

std::string render_table(const Table& table, const json& rows) {
  std::vector<std::string> lines(rows.size() + 1);
  for (const Column& column : table.columns) {
    std::vector<Cell> cells{{column.heading}};
    for (const json& row : rows) cells.push_back(format_cell(row, column));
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
