#include "suite/adfa/compress.hpp"

#include <algorithm>

#include "decompose/adfa_plan.hpp"

namespace gpuspan::suite::adfa {

Compression::Compression(const Dfa& dfa, size_t k)
    : dfa_(dfa),
      k_(k),
      weights_(dfa.class_sizes()),
      depth_starts_{0},
      choices_(dfa.states()),
      chains_(dfa.states()) {
  // A depth ends just past the highest state that the depth before it leads to.
  for (size_t end = 1; end > depth_starts_.back();) {
    const size_t begin = depth_starts_.back();
    depth_starts_.push_back(end);
    const std::span moves = std::span(dfa.next).subspan(begin * dfa.classes, (end - begin) * dfa.classes);
    end = std::ranges::max(moves) + 1;
  }
}

void Compression::run(Searcher& searcher, Comm& world) {
  searcher.start();
  std::fill_n(choices_.begin(), depth_starts_[std::min(k_, max_depth() + 1)], no_choice);
  std::vector<size_t> offsets(world.size() + 1);
  for (size_t depth = k_; depth <= max_depth(); ++depth) {
    const decompose::AdfaStep step = decompose::adfa_step(depth_starts_, k_, depth);
    const Range own = step.share(world.size(), world.rank());
    if (!own.empty()) searcher.search(own, std::span(chains_).first(step.candidates), choices_);
    for (int rank = 0; rank < world.size(); ++rank) {
      offsets[rank + 1] = (step.share(world.size(), rank).end - step.states.begin) * sizeof(Choice);
    }
    world.all_gather(std::as_writable_bytes(choices().subspan(step.states.begin, step.states.size())),
                     offsets);
    for (size_t state = step.states.begin; state < step.states.end; ++state) {
      chains_[state] = default_of(state) ? chain_of(choices_[state]) + 1 : 0;
    }
  }
}

std::optional<uint32_t> Compression::default_of(size_t state) const {
  // A default that replaces a single move saves nothing. One that replaces none is kept all the same, as the
  // authors' tool keeps it.
  const Choice choice = choices_[state];
  return choice == no_choice || differences_of(choice) == 255 ? std::nullopt
                                                              : std::optional(state_of(choice));
}

uint64_t Compression::labelled_moves() const {
  uint64_t count = 0;
  for (size_t state = 0; state < choices_.size(); ++state)
    count += default_of(state) ? differences_of(choices_[state]) : 256;
  return count;
}

uint32_t Compression::longest_chain() const { return std::ranges::max(chains_); }

size_t Compression::candidates(size_t state) const {
  const size_t depth = std::ranges::upper_bound(depth_starts_, state) - depth_starts_.begin() - 1;
  return depth < k_ ? 0 : decompose::adfa_step(depth_starts_, k_, depth).candidates;
}

double Compression::state_pairs() const {
  size_t pairs = 0;
  for (size_t state = 0; state < choices_.size(); ++state) pairs += candidates(state);
  return static_cast<double>(pairs);
}

Choice Compression::plain_choice(size_t state, size_t candidate) const {
  const std::span ours = dfa_.row(state);
  const std::span theirs = dfa_.row(candidate);
  uint32_t differences = 0;
  for (size_t c = 0; c < ours.size(); ++c)
    differences += weights_[c] * static_cast<uint32_t>(ours[c] != theirs[c]);
  return make_choice(differences, chains_[candidate], candidate);
}

bool Compression::is_sound(size_t state) const {
  const Choice choice = choices_[state];
  if (candidates(state) == 0) return choice == no_choice;
  return state_of(choice) < candidates(state) && choice == plain_choice(state, state_of(choice));
}

bool Compression::is_best(size_t state) const {
  Choice best = no_choice;
  for (size_t candidate = candidates(state); candidate-- > 0;)
    best = std::min(best, plain_choice(state, candidate));
  return best == choices_[state];
}

}  // namespace gpuspan::suite::adfa
