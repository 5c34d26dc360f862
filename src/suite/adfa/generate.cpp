#include <tsl/robin_map.h>

#include "base/random.hpp"
#include "suite/adfa/compile.hpp"

namespace gpuspan::suite::adfa {
namespace {

/// Mostly letters, then other printable bytes, then binary ones: 115 in all, about what real rules use.
uint8_t random_byte(Random& random) {
  const uint64_t kind = random.below(10);
  return static_cast<uint8_t>(kind < 6   ? random.between('a', 'z')
                              : kind < 9 ? random.between(' ', '~')
                                         : random.below(20));
}

}  // namespace

// The minimal DFA of distinct literals has one state for each of their prefixes, so counting those gives
// any size exactly.
Nfa generate_rules(size_t states, uint64_t seed) {
  Random random(seed);
  std::vector<std::vector<uint8_t>> words(200 + states / 100);
  for (auto& word : words) {
    word.resize(random.between(3, 14));
    for (uint8_t& byte : word) byte = random_byte(random);
  }

  Nfa nfa;
  tsl::robin_map<uint64_t, uint32_t, decltype([](uint64_t key) { return mix(key); })> longer_prefix;
  while (longer_prefix.size() + 1 < states) {
    Rule rule;
    uint64_t prefix = 0;
    for (uint64_t count = random.between(2, 9); count > 0; --count) {
      for (const uint8_t byte : words[random.below(words.size())]) {
        if (longer_prefix.size() + 1 == states) break;
        prefix = longer_prefix.try_emplace(prefix * 256 + byte, longer_prefix.size() + 1).first->second;
        rule.pattern.parts.push_back({.kind = Pattern::Kind::bytes, .bytes = ByteSet().set(byte)});
      }
    }
    nfa.add(rule);
  }
  return nfa;
}

}  // namespace gpuspan::suite::adfa
