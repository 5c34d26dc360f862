#include "trace/json_repair.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <vector>

#include "trace/limits.hpp"

namespace gpuspan::trace {
namespace {

using Outcome = RepairedJson::Outcome;

/// The key at the start of `text`, with its quotes, if a colon follows it.
std::optional<std::string_view> leading_key(std::string_view text) {
  constexpr size_t max_key_bytes = 256;
  const size_t end = text.substr(0, max_key_bytes).find('"', 1);
  if (!text.starts_with('"') || end == std::string_view::npos) return std::nullopt;
  if (!skip_json_space(text.substr(end + 1)).starts_with(':')) return std::nullopt;
  return text.substr(0, end + 1);
}

std::optional<std::string_view> key_after_comma(std::string_view text) {
  text = skip_json_space(text);
  return text.starts_with(',') ? leading_key(skip_json_space(text.substr(1))) : std::nullopt;
}

bool may_follow_value(std::string_view text, Container container) {
  text = skip_json_space(text);
  if (text.starts_with(',')) {
    if (container == Container::array || key_after_comma(text)) return true;
    text = skip_json_space(text.substr(1));
  }
  if (!text.starts_with(static_cast<char>(container))) return false;
  text = skip_json_space(text.substr(1));
  return text.empty() || std::string_view(",}]").find(text.front()) != std::string_view::npos;
}

bool is_valid_string_body(std::string_view text) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"' || static_cast<unsigned char>(text[i]) < ' ') return false;
    if (text[i] != '\\') continue;
    if (++i == text.size()) return false;
    if (std::string_view("\"\\/bfnrt").find(text[i]) != std::string_view::npos) continue;
    const std::string_view code = text.substr(i + 1, 4);
    const bool is_hex = std::ranges::count_if(code, [](unsigned char c) { return std::isxdigit(c); }) == 4;
    // The parser refuses half a surrogate pair.
    if (text[i] != 'u' || !is_hex || (std::tolower(code[0]) == 'd' && code[1] >= '8')) return false;
  }
  return true;
}

class Repairer {
 public:
  Repairer(std::string_view text, Container parent, QuoteRule rule)
      : text_(text), rest_(text), rule_(rule), open_{parent} {}

  RepairedJson run() && {
    std::optional<Outcome> outcome;
    while (!outcome) {
      rest_ = skip_json_space(rest_);
      outcome = rest_.empty() ? Outcome::needs_more_text : take_token();
      if (!outcome && open_.size() == 1) outcome = Outcome::done;
    }
    return {*outcome, std::move(json_), text_.size() - rest_.size()};
  }

 private:
  // Each of the take_ functions returns an outcome only to give up.

  std::optional<Outcome> take_token() {
    const char next = rest_.front();
    const bool wants_value = json_.empty() || json_.ends_with(':');
    if (next == '{' || next == '[') {
      if (open_.size() > max_nesting) return Outcome::hopeless;
      open_.push_back(next == '{' ? Container::object : Container::array);
    } else if (!wants_value && next == static_cast<char>(open_.back())) {
      open_.pop_back();
    } else if (wants_value || next != ',') {
      if (!wants_value && open_.back() == Container::object) return take_key();
      return next == '"' ? take_string() : take_bare_word();
    } else if (std::string_view(",{[").find(json_.back()) != std::string_view::npos) {
      rest_.remove_prefix(1);
      return std::nullopt;
    }
    json_ += next;
    rest_.remove_prefix(1);
    return std::nullopt;
  }

  std::optional<Outcome> take_key() {
    const auto key = leading_key(rest_);
    if (!key) return rest_.find(':') == std::string_view::npos ? Outcome::needs_more_text : Outcome::hopeless;
    if (!json_.ends_with(',') && !json_.ends_with('{')) json_ += ',';
    write_string(key->substr(1, key->size() - 2));
    json_ += ':';
    rest_.remove_prefix(rest_.find(':', key->size()) + 1);
    return std::nullopt;
  }

  std::optional<Outcome> take_bare_word() {
    const size_t end = rest_.find_first_of(",}]\n");
    if (end == std::string_view::npos) return Outcome::needs_more_text;
    if (end == 0 && !json_.empty() && !json_.ends_with(':')) return Outcome::hopeless;
    const std::string_view word = rest_.substr(0, end);
    write_string(word.substr(0, word.find_last_not_of(" \r\t") + 1));
    rest_.remove_prefix(end);
    return std::nullopt;
  }

  /// Backslashes play no part in finding the end, since a Windows path can end in one.
  std::optional<Outcome> take_string() {
    size_t quotes = 0;
    int open_brackets = 0;
    for (size_t i = 1; i < rest_.size(); ++i) {
      open_brackets += static_cast<int>(rest_[i] == '{' || rest_[i] == '[');
      open_brackets -= static_cast<int>(rest_[i] == '}' || rest_[i] == ']');
      if (rest_[i] != '"') continue;
      const std::string_view after = rest_.substr(i + 1);
      if (after.starts_with("ph\":")) return Outcome::hopeless;  // This has run into the next event.
      const bool is_balanced = quotes == 0 || (quotes % 2 == 0 && open_brackets <= 0);
      // Kineto writes "pid" straight after an event's name.
      const bool ends_name = key_after_comma(after) == "\"pid\"";
      if ((rule_ == QuoteRule::first || is_balanced || ends_name) && may_follow_value(after, open_.back())) {
        write_string(rest_.substr(1, i - 1));
        rest_ = after;
        return std::nullopt;
      }
      ++quotes;
    }
    return Outcome::needs_more_text;
  }

  void write_string(std::string_view body) {
    const bool is_valid = is_valid_string_body(body);
    json_ += '"';
    for (const char c : body) {
      if (!is_valid && (c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ')) {
        json_ += fmt::format("\\u{:04x}", static_cast<int>(c));
      } else {
        json_ += c;
      }
    }
    json_ += '"';
  }

  std::string_view text_;
  std::string_view rest_;
  QuoteRule rule_;
  std::vector<Container> open_;
  std::string json_;
};

}  // namespace

RepairedJson repair_json_value(std::string_view text, Container parent, QuoteRule rule) {
  return Repairer(text, parent, rule).run();
}

}  // namespace gpuspan::trace
