#include "report/html/markup.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace gpuspan::report::html {
namespace {

using nlohmann::json;

std::string shorten(std::string_view text, size_t most_bytes) {
  if (text.size() <= most_bytes) return std::string(text);
  const auto continues_character = [](char byte) { return (byte & 0xc0) == 0x80; };
  size_t end = most_bytes;
  while (end > 0 && continues_character(text[end])) --end;
  return fmt::format("{}…", text.substr(0, end));
}

std::string valid_utf8(const std::string& text) {
  return json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace));
}

}  // namespace

std::string escape(std::string_view text, size_t most_bytes) {
  std::string escaped;
  for (const char character : valid_utf8(printable(shorten(text, most_bytes)))) {
    switch (character) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += character;
    }
  }
  return escaped;
}

std::string left_out(size_t count, std::string_view noun) {
  if (count == 0) return "";
  return fmt::format("<p class='aside'>Left out to keep this page small: {}.</p>\n", counted(count, noun));
}

}  // namespace gpuspan::report::html
