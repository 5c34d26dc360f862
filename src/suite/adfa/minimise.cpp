#include <algorithm>
#include <numeric>

#include "suite/adfa/compile.hpp"
#include "suite/harness/pulse.hpp"

namespace gpuspan::suite::adfa {
namespace {

/// Blocks of states that can be split in time proportional to the states marked.
class Partition {
 public:
  explicit Partition(const Dfa& dfa)
      : states_(dfa.states()), place_(dfa.states()), block_of_(dfa.accept_set_of) {
    blocks_.resize(dfa.accept_sets.size());
    for (const uint32_t block : block_of_) ++blocks_[block].end;
    uint32_t begin = 0;
    for (Block& block : blocks_) {
      const uint32_t size = block.end;
      block = {begin, begin, begin};
      begin += size;
    }
    for (uint32_t state = 0; state < states_.size(); ++state) put(state, blocks_[block_of_[state]].end++);
  }

  [[nodiscard]] size_t size() const { return blocks_.size(); }
  [[nodiscard]] uint32_t block_of(uint32_t state) const { return block_of_[state]; }
  [[nodiscard]] std::span<const uint32_t> members(size_t block) const {
    return std::span(states_).subspan(blocks_[block].begin, blocks_[block].end - blocks_[block].begin);
  }

  /// A state is marked at most once between splits.
  void mark(uint32_t state) {
    Block& block = blocks_[block_of_[state]];
    if (block.end - block.begin == 1) return;
    if (block.marked_end == block.begin) touched_.push_back(block_of_[state]);
    put(states_[block.marked_end], place_[state]);
    put(state, block.marked_end++);
  }

  /// Parts marked states from unmarked ones. The smaller part gets a new number, after all others.
  void split() {
    for (const uint32_t index : touched_) {
      const Block whole = blocks_[index];
      Block marked{whole.begin, whole.begin, whole.marked_end};
      Block rest{whole.marked_end, whole.marked_end, whole.end};
      if (marked.end - marked.begin > rest.end - rest.begin) std::swap(marked, rest);
      blocks_[index] = rest;
      if (marked.begin == marked.end) continue;
      blocks_.push_back(marked);
      for (const uint32_t state : members(size() - 1)) block_of_[state] = static_cast<uint32_t>(size() - 1);
    }
    touched_.clear();
  }

 private:
  struct Block {
    uint32_t begin = 0;
    uint32_t marked_end = 0;
    uint32_t end = 0;
  };

  void put(uint32_t state, uint32_t place) {
    states_[place] = state;
    place_[state] = place;
  }

  std::vector<uint32_t> states_;
  std::vector<uint32_t> place_;
  std::vector<uint32_t> block_of_;
  std::vector<Block> blocks_;
  std::vector<uint32_t> touched_;
};

/// The table read backwards. Most moves of a class go to one state, and those are found by scanning the
/// table instead of being stored, so that this is a fraction of its size.
struct Incoming {
  explicit Incoming(const Dfa& dfa) : usual_targets(dfa.classes), starts(dfa.states() + 1) {
    std::vector<uint32_t> lead(dfa.classes);  // Boyer and Moore's majority vote.
    for (size_t state = 0; state < dfa.states(); ++state) {
      for (size_t c = 0; const uint32_t target : dfa.row(state)) {
        if (lead[c] == 0) usual_targets[c] = target;
        lead[c] += usual_targets[c] == target ? 1 : -1;
        ++c;
      }
    }
    for_each_unusual(dfa, [&](uint32_t target, uint32_t /*move*/) { ++starts[target]; });
    std::inclusive_scan(starts.begin(), starts.end(), starts.begin());
    moves.resize(starts.back());
    for_each_unusual(dfa, [&](uint32_t target, uint32_t move) { moves[--starts[target]] = move; });
    for (size_t state = 0; state < dfa.states(); ++state) {
      const std::span into(moves.data() + starts[state], moves.data() + starts[state + 1]);
      if (!std::ranges::is_sorted(into, {}, class_of)) std::ranges::sort(into);
      pulse::tick();
    }
  }

  static uint32_t class_of(uint32_t move) { return move >> 24U; }
  static uint32_t source_of(uint32_t move) { return move & 0xffffffU; }

  void for_each_unusual(const Dfa& dfa, auto action) const {
    for (size_t source = 0; source < dfa.states(); ++source) {
      for (size_t c = 0; const uint32_t target : dfa.row(source)) {
        if (target != usual_targets[c]) action(target, static_cast<uint32_t>(c << 24U | source));
        ++c;
      }
    }
  }

  std::vector<uint32_t> usual_targets;  ///< By class.
  std::vector<size_t> starts;
  std::vector<uint32_t> moves;  ///< The others, by target and then by class.
};

/// Hopcroft's algorithm. New blocks are always the smaller part, so splitting by each block once, in order
/// of number, is all that it needs.
class Refinement {
 public:
  explicit Refinement(const Dfa& dfa) : dfa_(dfa), incoming_(dfa), partition_(dfa) {}

  Partition run() && {
    // What splits the other first blocks splits block 0 as well.
    for (size_t splitter = 1; splitter < partition_.size(); ++splitter) {
      split_by(splitter);
      pulse::tick();
    }
    return std::move(partition_);
  }

 private:
  void split_by(size_t splitter) {
    // Both are taken now, since the splitter may itself be split.
    std::bitset<256> holds_usual_target;
    for (size_t c = 0; c < dfa_.classes; ++c)
      holds_usual_target[c] = partition_.block_of(incoming_.usual_targets[c]) == splitter;
    unread_.clear();
    for (const uint32_t state : partition_.members(splitter)) {
      unread_.emplace_back(incoming_.moves.data() + incoming_.starts[state],
                           incoming_.moves.data() + incoming_.starts[state + 1]);
    }
    for (uint32_t byte_class = 0, next_stored = 0; byte_class < dfa_.classes; ++byte_class) {
      if (byte_class == next_stored) next_stored = mark_stored(byte_class);
      if (holds_usual_target[byte_class]) mark_usual(byte_class);
      partition_.split();
    }
  }

  /// Returns the next class that has a stored move into the splitter.
  uint32_t mark_stored(uint32_t byte_class) {
    uint32_t next_class = 256;
    for (std::span<const uint32_t>& moves : unread_) {
      for (; !moves.empty() && Incoming::class_of(moves.front()) == byte_class; moves = moves.subspan(1)) {
        partition_.mark(Incoming::source_of(moves.front()));
      }
      if (!moves.empty()) next_class = std::min(next_class, Incoming::class_of(moves.front()));
    }
    return next_class;
  }

  void mark_usual(uint32_t byte_class) {
    for (uint32_t source = 0, states = static_cast<uint32_t>(dfa_.states()); source < states; ++source) {
      if (dfa_.row(source)[byte_class] == incoming_.usual_targets[byte_class]) partition_.mark(source);
    }
  }

  const Dfa& dfa_;
  Incoming incoming_;
  Partition partition_;
  std::vector<std::span<const uint32_t>> unread_;
};

void merge_equal_classes(Dfa& dfa) {
  std::vector<size_t> kept;
  std::vector<uint8_t> merged_as;
  for (size_t candidate = 0; candidate < dfa.classes; ++candidate) {
    const auto equal = std::ranges::find_if(kept, [&](size_t other) {
      for (size_t at = 0; at < dfa.next.size(); at += dfa.classes) {
        if (dfa.next[at + candidate] != dfa.next[at + other]) return false;
      }
      return true;
    });
    merged_as.push_back(static_cast<uint8_t>(equal - kept.begin()));
    if (equal == kept.end()) kept.push_back(candidate);
    pulse::tick();
  }
  size_t written = 0;
  for (size_t at = 0; at < dfa.next.size(); at += dfa.classes) {
    for (const size_t byte_class : kept) dfa.next[written++] = dfa.next[at + byte_class];
  }
  dfa.next.resize(written);
  dfa.classes = kept.size();
  for (uint8_t& byte_class : dfa.class_of) byte_class = merged_as[byte_class];
}

}  // namespace

Dfa minimise(Dfa dfa) {
  const Partition partition = Refinement(dfa).run();

  // The subset construction is breadth-first, so the blocks' first members are in that order too, and each
  // row moves to a place that has already been read.
  constexpr uint32_t unseen = UINT32_MAX;
  std::vector<uint32_t> number_of(partition.size(), unseen);
  std::vector<uint32_t> first_members;
  for (uint32_t state = 0; state < dfa.states(); ++state) {
    uint32_t& number = number_of[partition.block_of(state)];
    if (number != unseen) continue;
    number = static_cast<uint32_t>(first_members.size());
    first_members.push_back(state);
  }
  for (size_t state = 0; state < first_members.size(); ++state) {
    std::ranges::transform(dfa.row(first_members[state]), &dfa.next[state * dfa.classes],
                           [&](uint32_t target) { return number_of[partition.block_of(target)]; });
    dfa.accept_set_of[state] = dfa.accept_set_of[first_members[state]];
  }
  dfa.next.resize(first_members.size() * dfa.classes);
  dfa.accept_set_of.resize(first_members.size());
  merge_equal_classes(dfa);
  return dfa;
}

}  // namespace gpuspan::suite::adfa
