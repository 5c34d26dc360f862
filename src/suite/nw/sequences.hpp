#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace gpuspan::suite::nw {

enum class Alphabet { protein, dna };

/// A letter's code is its place here. The last letter of each stands for "unknown".
constexpr std::string_view letters_of(Alphabet alphabet) {
  return alphabet == Alphabet::dna ? "ACGTN" : "ARNDCQEGHILKMFPSTWYVBZX";
}

using Letters = std::span<const uint8_t>;

/// Keeps the count of cells within 64 bits.
inline constexpr size_t max_total_letters = UINT32_MAX;

/// Two or more sequences, none empty, in the order of their file.
struct Sequences {
  Alphabet alphabet = Alphabet::protein;
  std::vector<uint8_t> codes;
  std::vector<size_t> starts{0};  ///< One for each sequence, and the end.

  [[nodiscard]] size_t size() const { return starts.size() - 1; }
  [[nodiscard]] std::span<uint8_t> operator[](size_t index) {
    return std::span(codes).subspan(starts[index], starts[index + 1] - starts[index]);
  }
};

}  // namespace gpuspan::suite::nw
