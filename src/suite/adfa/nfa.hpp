#pragma once

#include <algorithm>
#include <unordered_map>

#include "suite/adfa/regex.hpp"

namespace gpuspan::suite::adfa {

inline void extend(std::vector<uint32_t>& values, const std::vector<uint32_t>& more) {
  values.insert(values.end(), more.begin(), more.end());
}

inline void sort_unique(std::vector<uint32_t>& values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
}

/// Glushkov's automaton: a position for each byte that the rules can match, and no empty moves.
class Nfa {
 public:
  using Positions = std::vector<uint32_t>;

  struct Position {
    uint32_t byte_set = 0;  ///< What enters this position.
    Positions next;
    std::vector<uint32_t> accepts;  ///< Rule numbers, from 1.
  };

  /// Two positions that no byte enters: one is live only before the first byte, and the other always.
  static constexpr uint32_t at_start = 0;
  static constexpr uint32_t anywhere = 1;

  /// Throws RuleError if the rule takes the automaton past its limits.
  void add(const Rule& rule);

  /// Merges positions that are always live together, as those of a common prefix are. Thousands of rules
  /// then add only a few positions to each DFA state.
  void merge_common_prefixes();

  [[nodiscard]] const std::vector<Position>& positions() const { return positions_; }
  [[nodiscard]] const std::vector<ByteSet>& byte_sets() const { return byte_sets_; }
  [[nodiscard]] uint32_t rules() const { return rules_; }

 private:
  struct Fragment {
    Positions first;
    Positions last;
    bool may_be_empty = true;
  };

  Fragment build(const Pattern& pattern);
  Fragment build_repeat(const Pattern& repeat);
  uint32_t add_position(const ByteSet& bytes);
  void append(Fragment& head, Fragment tail);
  void link(const Positions& from, const Positions& to);
  void spend(size_t steps);

  std::vector<Position> positions_{2};
  std::vector<ByteSet> byte_sets_;
  std::unordered_map<ByteSet, uint32_t> byte_set_ids_;
  uint32_t rules_ = 0;
  size_t steps_ = 0;
};

}  // namespace gpuspan::suite::adfa
