#pragma once

#include <charconv>
#include <cstdint>
#include <string_view>

#include "base/error.hpp"

namespace gpuspan::cli {

/// CLI11's own conversion would read "010" as octal, and wrap a negative number round.
inline uint64_t whole_number(std::string_view option, std::string_view text, uint64_t least, uint64_t most) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < least || value > most) {
    fail(ExitStatus::bad_input, "{} takes a whole number from {} to {}, not '{}'", option, least, most, text);
  }
  return value;
}

}  // namespace gpuspan::cli
