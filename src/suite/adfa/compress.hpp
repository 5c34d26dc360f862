#pragma once

#include <optional>

#include "suite/adfa/searcher.hpp"
#include "suite/harness/comm.hpp"

namespace gpuspan::suite::adfa {

/// Becchi and Crowley's A-DFA: each state defaults to the most similar state that is at least `k` shallower,
/// and keeps labelled moves only for the bytes on which the two differ.
class Compression {
 public:
  /// `dfa` is numbered breadth-first.
  Compression(const Dfa& dfa, size_t k);

  /// Collective. Every rank ends with every state's choice.
  void run(Searcher& searcher, Comm& world);

  [[nodiscard]] std::span<Choice> choices() { return choices_; }
  [[nodiscard]] std::optional<uint32_t> default_of(size_t state) const;
  [[nodiscard]] uint64_t labelled_moves() const;
  [[nodiscard]] size_t max_depth() const { return depth_starts_.size() - 2; }
  [[nodiscard]] uint32_t longest_chain() const;
  [[nodiscard]] double state_pairs() const;

  /// Whether the state's choice is a candidate and tells the truth about it, which makes the result lossless.
  [[nodiscard]] bool is_sound(size_t state) const;
  /// Whether a plain search of the DFA finds the same choice. Costs `candidates(state)` comparisons of rows.
  [[nodiscard]] bool is_best(size_t state) const;
  [[nodiscard]] size_t candidates(size_t state) const;

 private:
  [[nodiscard]] Choice plain_choice(size_t state, size_t candidate) const;

  const Dfa& dfa_;
  size_t k_;
  std::vector<uint32_t> weights_;
  std::vector<size_t> depth_starts_;
  std::vector<Choice> choices_;
  std::vector<uint32_t> chains_;
};

}  // namespace gpuspan::suite::adfa
