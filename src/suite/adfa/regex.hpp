#pragma once

#include <bitset>
#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace gpuspan::suite::adfa {

using ByteSet = std::bitset<256>;

struct Pattern {
  enum class Kind { bytes, sequence, choice, repeat };
  static constexpr size_t unbounded = SIZE_MAX;

  Kind kind = Kind::sequence;
  ByteSet bytes;
  std::vector<Pattern> parts;  ///< A repeat has one.
  size_t least = 0;
  size_t most = 0;
};

struct Rule {
  Pattern pattern;
  bool is_anchored = false;
  bool has_bare_dollar = false;  ///< Which stands for itself here, though the writer may have meant the end.
};

/// Says what is wrong with one rule. The caller adds the file and the line.
class RuleError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// docs/bench.md gives the syntax.
Rule parse_rule(std::string_view text);

}  // namespace gpuspan::suite::adfa
