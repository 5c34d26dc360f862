#include "base/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <span>

namespace gpuspan {
namespace {

/// 0 if `text` does not start with a UTF-8 character.
size_t character_bytes(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const auto bytes = static_cast<size_t>(std::countl_one(lead));
  if (bytes == 0) return 1;
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if (std::countl_one(static_cast<uint8_t>(next)) != 1) return 0;
    code = code << 6U | (static_cast<uint8_t>(next) & 0x3fU);
  }
  constexpr std::array<uint32_t, 3> least{0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least[bytes - 2] && code <= 0x10ffff && !is_surrogate ? bytes : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    // In UTF-8: the second set of control characters, and the marks that reverse the direction of text.
    const auto starts_in = [&](std::string_view first, std::string_view last) {
      return text.substr(at, first.size()) >= first && text.substr(at, first.size()) <= last;
    };
    // NOLINTBEGIN(misc-misleading-bidirectional)
    const bool is_unicode_control = starts_in("\xc2\x80", "\xc2\x9f") ||
                                    starts_in("\xe2\x80\xaa", "\xe2\x80\xae") ||
                                    starts_in("\xe2\x81\xa6", "\xe2\x81\xa9");
    // NOLINTEND(misc-misleading-bidirectional)
    if (is_unicode_control) {
      shown += '?';
      at += byte == 0xc2 ? 1 : 2;
    } else if (std::iscntrl(byte) != 0 && byte != '\n') {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += text[at];
    }
  }
  return shown;
}

std::string valid_utf8(std::string_view text) {
  std::string valid;
  valid.reserve(text.size());
  while (!text.empty()) {
    const size_t bytes = character_bytes(text);
    valid += bytes > 0 ? text.substr(0, bytes) : "\uFFFD";
    text.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return valid;
}

std::string describe_byte(char byte) {
  const auto value = static_cast<unsigned char>(byte);
  return std::isprint(value) != 0 ? fmt::format("'{}'", byte) : fmt::format("byte 0x{:02x}", value);
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string shortened(std::string_view text, size_t most_bytes) {
  if (text.size() <= most_bytes) return std::string(text);
  size_t kept = most_bytes - 3;
  while (kept > 0 && (static_cast<unsigned char>(text[kept]) & 0xc0U) == 0x80) --kept;
  return std::string(text.substr(0, kept)) + "...";
}

std::string to_hex(std::string_view bytes) {
  const std::span values(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  return fmt::format("{:02x}", fmt::join(values, ""));
}

std::string from_hex(std::string_view hex) {
  std::string bytes(hex.size() / 2, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::from_chars(&hex[2 * i], &hex[2 * i] + 2, reinterpret_cast<uint8_t&>(bytes[i]), 16);
  }
  return bytes;
}

}  // namespace gpuspan
