#include <fmt/core.h>
#include <tsl/robin_set.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/random.hpp"
#include "base/units.hpp"
#include "suite/adfa/compile.hpp"
#include "suite/harness/pulse.hpp"

namespace gpuspan::suite::adfa {
namespace {

using Positions = Nfa::Positions;
using PositionSpan = std::span<const uint32_t>;

/// Sorted sets of positions, numbered in the order in which they were first seen.
class Subsets {
 public:
  Subsets() = default;
  Subsets(const Subsets&) = delete;
  Subsets& operator=(const Subsets&) = delete;

  uint32_t intern(PositionSpan set) {
    const auto known = ids_.find(set);
    if (known != ids_.end()) return *known;
    const auto id = static_cast<uint32_t>(size());
    positions_.insert(positions_.end(), set.begin(), set.end());
    starts_.push_back(positions_.size());
    ids_.insert(id);
    return id;
  }

  [[nodiscard]] size_t size() const { return starts_.size() - 1; }
  [[nodiscard]] size_t stored_positions() const { return positions_.size(); }
  /// Lasts until the next `intern`.
  [[nodiscard]] PositionSpan operator[](size_t id) const {
    return std::span(positions_).subspan(starts_[id], starts_[id + 1] - starts_[id]);
  }

 private:
  // The index holds numbers, and is searched by content.
  struct Hash {
    const Subsets* subsets;

    size_t operator()(uint32_t id) const { return (*this)((*subsets)[id]); }
    size_t operator()(PositionSpan set) const {
      uint64_t hash = 0;
      for (const uint32_t position : set) hash = hash * 0x9e3779b97f4a7c15U + position + 1;
      return mix(hash);
    }
  };

  struct Equal {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    const Subsets* subsets;

    bool operator()(uint32_t a, uint32_t b) const { return a == b; }
    bool operator()(uint32_t id, PositionSpan set) const { return std::ranges::equal((*subsets)[id], set); }
  };

  Positions positions_;
  std::vector<size_t> starts_{0};
  tsl::robin_set<uint32_t, Hash, Equal, std::allocator<uint32_t>, true> ids_{0, Hash{this}, Equal{this}};
};

/// The position that is live anywhere is left out of every subset, and its moves are worked out once.
class Determiniser {
 public:
  Determiniser(const Nfa& nfa, const DfaLimits& limits) : nfa_(nfa), limits_(limits) {
    find_classes();
    moves_.resize(dfa_.classes);
    collect_moves(std::array{Nfa::anywhere});
    restarts_ = std::exchange(moves_, std::vector<Positions>(dfa_.classes));
    subsets_.intern(std::array{Nfa::at_start});
    restart_states_.resize(dfa_.classes);
    // Untouched pages cost nothing, and growing by copies would hold the table twice.
    dfa_.next.reserve(std::min(limits.states * dfa_.classes, static_cast<size_t>(limits.memory_bytes) / 8));
  }

  Dfa run() && {
    for (size_t state = 0; state < subsets_.size(); ++state) {
      add_accepts(subsets_[state]);
      collect_moves(subsets_[state]);
      for (size_t byte_class = 0; byte_class < dfa_.classes; ++byte_class)
        dfa_.next.push_back(follow(byte_class));
      check_limits();
      pulse::tick();
    }
    return std::move(dfa_);
  }

 private:
  void find_classes() {
    dfa_.classes = 1;
    for (const ByteSet& set : nfa_.byte_sets()) {
      std::array<int, 512> split_into{};
      split_into.fill(-1);
      int count = 0;
      for (size_t byte = 0; byte < 256; ++byte) {
        int& part = split_into[2 * size_t{dfa_.class_of[byte]} + static_cast<size_t>(set[byte])];
        if (part < 0) part = count++;
        dfa_.class_of[byte] = static_cast<uint8_t>(part);
      }
      dfa_.classes = count;
    }
    for (const ByteSet& set : nfa_.byte_sets()) {
      std::vector<uint8_t>& classes = classes_of_set_.emplace_back();
      for (size_t byte = 0; byte < 256; ++byte) {
        if (set[byte] && (classes.empty() || dfa_.class_of[byte] > classes.back()))
          classes.push_back(dfa_.class_of[byte]);
      }
    }
  }

  /// Leaves each class's successors in `moves_`, sorted.
  void collect_moves(PositionSpan set) {
    successors_.clear();
    for (const uint32_t position : set) extend(successors_, nfa_.positions()[position].next);
    steps_ += 4 * successors_.size();
    sort_unique(successors_);
    for (const uint32_t successor : successors_) {
      for (const uint8_t byte_class : classes_of_set_[nfa_.positions()[successor].byte_set]) {
        moves_[byte_class].push_back(successor);
      }
    }
  }

  /// Uses up the class's moves.
  uint32_t follow(size_t byte_class) {
    Positions& moves = moves_[byte_class];
    if (moves.empty()) {
      // State 0 is never entered again, so 0 can mean "not known yet".
      uint32_t& restart = restart_states_[byte_class];
      if (restart == 0) restart = subsets_.intern(restarts_[byte_class]);
      return restart;
    }
    united_.resize(std::max(united_.size(), moves.size() + restarts_[byte_class].size()));
    const PositionSpan united(united_.begin(),
                              std::ranges::set_union(moves, restarts_[byte_class], united_.begin()).out);
    steps_ += united.size();
    moves.clear();
    return subsets_.intern(united);
  }

  void add_accepts(PositionSpan set) {
    std::vector<uint32_t> rules = nfa_.positions()[Nfa::anywhere].accepts;
    for (const uint32_t position : set) extend(rules, nfa_.positions()[position].accepts);
    steps_ += 4 * rules.size();
    sort_unique(rules);
    const auto [entry, added] = accept_set_ids_.try_emplace(rules, dfa_.accept_sets.size());
    if (added) {
      stored_rules_ += 2 * rules.size();
      dfa_.accept_sets.push_back(std::move(rules));
    }
    dfa_.accept_set_of.push_back(entry->second);
  }

  void check_limits() const {
    if (subsets_.size() > limits_.states) {
      throw Explosion(fmt::format("the DFA passes the limit of {} states (--max-states)", limits_.states));
    }
    // A DFA with few states can still take hours, if each of them is a vast subset.
    if (const size_t most_steps = 1000 * std::max<size_t>(limits_.states, 100'000); steps_ > most_steps) {
      throw Explosion(
          fmt::format("building the DFA passes the limit of {} steps (1000 times --max-states)", most_steps));
    }
    // Minimisation may need the table twice.
    const size_t words = 2 * subsets_.size() * dfa_.classes + 2 * subsets_.stored_positions() + stored_rules_;
    if (static_cast<double>(words * sizeof(uint32_t)) > limits_.memory_bytes) {
      throw Explosion(fmt::format("the DFA passes the limit of {}, the memory that is free",
                                  format_bytes(limits_.memory_bytes)));
    }
  }

  const Nfa& nfa_;
  DfaLimits limits_;
  Dfa dfa_;
  Subsets subsets_;
  std::vector<std::vector<uint8_t>> classes_of_set_;
  std::vector<Positions> moves_;
  std::vector<Positions> restarts_;
  std::vector<uint32_t> restart_states_;
  std::map<std::vector<uint32_t>, uint32_t> accept_set_ids_;
  Positions successors_;
  Positions united_;
  size_t steps_ = 0;
  size_t stored_rules_ = 0;
};

}  // namespace

Dfa determinise(Nfa nfa, const DfaLimits& limits) {
  nfa.merge_common_prefixes();
  return Determiniser(nfa, limits).run();
}

}  // namespace gpuspan::suite::adfa
