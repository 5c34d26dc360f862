#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace gpuspan {

/// Writes control characters, other than line feeds, as \xNN, so that a terminal shows them.
std::string printable(std::string_view text);

/// Replaces each byte that is not part of a UTF-8 character with U+FFFD.
std::string valid_utf8(std::string_view text);

/// "'a'" or "byte 0x07", for a message about one byte of input.
std::string describe_byte(char byte);

/// "1 rank", "2 ranks".
std::string counted(size_t count, std::string_view noun);

/// At most `most_bytes`, cut between characters and marked with "...".
std::string shortened(std::string_view text, size_t most_bytes);

std::string to_hex(std::string_view bytes);
std::string from_hex(std::string_view hex);

}  // namespace gpuspan
