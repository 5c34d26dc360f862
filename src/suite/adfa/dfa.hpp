#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace gpuspan::suite::adfa {

/// A complete DFA over bytes, which starts in state 0. Bytes that it treats alike share a class, and
/// classes are numbered in the order of their first bytes.
struct Dfa {
  std::array<uint8_t, 256> class_of{};
  size_t classes = 0;
  std::vector<uint32_t> next;                      ///< [state][class]
  std::vector<uint32_t> accept_set_of;             ///< By state.
  std::vector<std::vector<uint32_t>> accept_sets;  ///< The rules whose match ends in a state, ascending.

  [[nodiscard]] size_t states() const { return next.size() / classes; }
  [[nodiscard]] std::span<const uint32_t> row(size_t state) const {
    return std::span(next).subspan(state * classes, classes);
  }

  /// How many bytes each class holds.
  [[nodiscard]] std::vector<uint32_t> class_sizes() const {
    std::vector<uint32_t> sizes(classes);
    for (const uint8_t byte_class : class_of) ++sizes[byte_class];
    return sizes;
  }
};

}  // namespace gpuspan::suite::adfa
