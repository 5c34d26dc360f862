#pragma once

// PyTorch writes names into JSON without escaping them, and some values without quoting them.

#include <string>
#include <string_view>

namespace gpuspan::trace {

enum class Container : char { object = '}', array = ']' };

/// Which quote ends a string, of those that are followed by what may follow one.
enum class QuoteRule {
  balanced,  ///< The first that leaves the quotes and brackets inside the string paired.
  first,
};

struct RepairedJson {
  enum class Outcome { done, needs_more_text, hopeless };

  Outcome outcome = Outcome::hopeless;
  std::string json;  ///< In which numbers and other bare words have become strings.
  size_t source_bytes = 0;
};

constexpr bool is_json_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

constexpr std::string_view skip_json_space(std::string_view text) {
  while (!text.empty() && is_json_space(text.front())) text.remove_prefix(1);
  return text;
}

/// Rewrites the value at the start of `text`, which lies in a `parent`.
RepairedJson repair_json_value(std::string_view text, Container parent, QuoteRule rule);

}  // namespace gpuspan::trace
