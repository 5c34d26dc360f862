#include "base/text.hpp"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <cstdint>
#include <span>

namespace gpuspan {

std::string printable(std::string_view text) {
  std::string shown;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (std::iscntrl(byte) != 0 && byte != '\n') {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += character;
    }
  }
  return shown;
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
