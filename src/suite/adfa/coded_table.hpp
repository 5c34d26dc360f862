#pragma once

#include <variant>

#include "suite/adfa/choice.hpp"
#include "suite/adfa/dfa.hpp"

namespace gpuspan::suite::adfa {

/// A DFA's table laid out for comparing one state with many: [tile][class][state within the tile].
///
/// Only equality within a class matters, so each class numbers its own targets. That keeps the codes at
/// 16 bits far past 65,535 states, since a state is seldom entered by many classes.
struct CodedTable {
  size_t states = 0;
  std::vector<uint32_t> weights;  ///< Bytes in each class.
  std::variant<std::vector<uint16_t>, std::vector<uint32_t>> codes;

  /// Takes 32-bit codes where a class has more than `most_narrow_codes` targets.
  static CodedTable make(const Dfa& dfa, size_t most_narrow_codes = 65536);

  [[nodiscard]] size_t classes() const { return weights.size(); }
  [[nodiscard]] size_t index(size_t state, size_t byte_class) const {
    return (state / tile_states * classes() + byte_class) * tile_states + state % tile_states;
  }
};

}  // namespace gpuspan::suite::adfa
