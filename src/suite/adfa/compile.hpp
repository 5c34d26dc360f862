#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>

#include "suite/adfa/dfa.hpp"
#include "suite/adfa/nfa.hpp"

namespace gpuspan::suite::adfa {

struct DfaLimits {
  size_t states = 0;  ///< Before minimisation.
  double memory_bytes = 0;
};

/// Names the limit that a rule set's DFA passed.
class Explosion : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct RuleSet {
  Nfa nfa;
  size_t first_bare_dollar_line = 0;
};

/// One rule to a line, plain or gzip. Blank lines and those that start with '#' are skipped.
RuleSet read_rules(const std::filesystem::path& path);

/// Literal signatures that share words, as real ones do, and whose minimal DFA has exactly `states`.
Nfa generate_rules(size_t states, uint64_t seed);

/// The subset construction. Throws Explosion.
Dfa determinise(Nfa nfa, const DfaLimits& limits);

/// The minimal DFA with the fewest classes, numbered breadth-first with bytes ascending.
Dfa minimise(Dfa dfa);

}  // namespace gpuspan::suite::adfa
