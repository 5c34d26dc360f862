#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpuspan::report::html {

inline constexpr size_t name_bytes = 240;
inline constexpr size_t sentence_bytes = 4000;

/// Any bytes as valid UTF-8 that stays text in an element or a quoted attribute, cut short at `most_bytes`.
/// Everything from a document goes through here, and nothing from one goes into a script or a style.
std::string escape(std::string_view text, size_t most_bytes = name_bytes);

/// A paragraph that says how many of `noun` the page leaves out; nothing if none.
std::string left_out(size_t count, std::string_view noun);

template <typename Item>
std::span<const Item> first(size_t most, const std::vector<Item>& items) {
  return {items.data(), std::min(most, items.size())};
}

struct Fitted {
  std::string markup;
  size_t left_out = 0;
};

/// Renders items in order until the next would pass `most_bytes`.
template <typename Items, typename Render>
Fitted fit(const Items& items, size_t most_bytes, const Render& render) {
  Fitted fitted{"", items.size()};
  for (const auto& item : items) {
    const std::string markup = render(item);
    if (fitted.markup.size() + markup.size() > most_bytes) break;
    fitted.markup += markup;
    --fitted.left_out;
  }
  return fitted;
}

}  // namespace gpuspan::report::html
