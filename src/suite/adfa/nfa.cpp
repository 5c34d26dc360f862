#include "suite/adfa/nfa.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "suite/harness/pulse.hpp"

namespace gpuspan::suite::adfa {
namespace {

/// Counts pattern nodes and moves, after repeats are written out.
constexpr size_t max_steps = 10'000'000;

}  // namespace

void Nfa::spend(size_t steps) {
  steps_ += steps;
  if (steps_ > max_steps) {
    throw RuleError(
        fmt::format("with repeats written out, the rules pass the limit of {} parts and moves", max_steps));
  }
}

uint32_t Nfa::add_position(const ByteSet& bytes) {
  const auto [entry, added] = byte_set_ids_.try_emplace(bytes, byte_sets_.size());
  if (added) byte_sets_.push_back(bytes);
  positions_.push_back({entry->second});
  return static_cast<uint32_t>(positions_.size() - 1);
}

void Nfa::link(const Positions& from, const Positions& to) {
  spend(from.size() * to.size());
  for (const uint32_t position : from) extend(positions_[position].next, to);
}

void Nfa::append(Fragment& head, Fragment tail) {
  link(head.last, tail.first);
  if (head.may_be_empty) extend(head.first, tail.first);
  if (tail.may_be_empty) {
    extend(head.last, tail.last);
  } else {
    head.last = std::move(tail.last);
  }
  head.may_be_empty = head.may_be_empty && tail.may_be_empty;
}

Nfa::Fragment Nfa::build(const Pattern& pattern) {
  spend(1);
  Fragment whole;
  switch (pattern.kind) {
    case Pattern::Kind::bytes:
      whole.first = whole.last = {add_position(pattern.bytes)};
      whole.may_be_empty = false;
      break;
    case Pattern::Kind::sequence:
      for (const Pattern& part : pattern.parts) append(whole, build(part));
      break;
    case Pattern::Kind::choice:
      whole.may_be_empty = false;
      for (const Pattern& part : pattern.parts) {
        const Fragment alternative = build(part);
        extend(whole.first, alternative.first);
        extend(whole.last, alternative.last);
        whole.may_be_empty = whole.may_be_empty || alternative.may_be_empty;
      }
      break;
    case Pattern::Kind::repeat: return build_repeat(pattern);
  }
  return whole;
}

Nfa::Fragment Nfa::build_repeat(const Pattern& repeat) {
  const bool loops = repeat.most == Pattern::unbounded;
  const size_t copies = loops ? std::max<size_t>(repeat.least, 1) : repeat.most;
  Fragment whole;
  Positions early_ends;
  for (size_t count = 1; count <= copies; ++count) {
    // An optional copy follows only the copy before it, so that the moves stay linear in the count.
    if (count > repeat.least) {
      spend(whole.last.size());
      extend(early_ends, whole.last);
    }
    Fragment copy = build(repeat.parts[0]);
    if (loops && count == copies) link(copy.last, copy.first);
    append(whole, std::move(copy));
  }
  extend(whole.last, early_ends);
  sort_unique(whole.last);
  whole.may_be_empty = whole.may_be_empty || repeat.least == 0;
  return whole;
}

void Nfa::add(const Rule& rule) {
  Fragment whole{{}, {rule.is_anchored ? at_start : anywhere}, false};
  append(whole, build(rule.pattern));
  ++rules_;
  for (const uint32_t position : whole.last) positions_[position].accepts.push_back(rules_);
  pulse::tick();
}

void Nfa::merge_common_prefixes() {
  const auto count = static_cast<uint32_t>(positions_.size());
  std::vector<Positions> previous(count);
  for (uint32_t position = 0; position < count; ++position) {
    for (const uint32_t next : positions_[position].next) previous[next].push_back(position);
  }

  // Two positions are live together if the same bytes enter them from the same positions.
  constexpr uint32_t itself = UINT32_MAX;
  std::map<Positions, uint32_t> by_way_in;
  std::vector<Position> merged(2);
  Positions merged_as{at_start, anywhere};
  for (uint32_t position = 2; position < count; ++position) {
    Positions way_in = std::move(previous[position]);
    auto id = static_cast<uint32_t>(merged.size());
    if (std::ranges::all_of(way_in, [&](uint32_t from) { return from <= position; })) {
      for (uint32_t& from : way_in) from = from == position ? itself : merged_as[from];
      sort_unique(way_in);
      way_in.push_back(positions_[position].byte_set);
      id = by_way_in.try_emplace(std::move(way_in), id).first->second;
    }
    if (id == merged.size()) merged.push_back({positions_[position].byte_set});
    merged_as.push_back(id);
    pulse::tick();
  }

  for (uint32_t position = 0; position < count; ++position) {
    Position& into = merged[merged_as[position]];
    extend(into.accepts, positions_[position].accepts);
    for (const uint32_t next : positions_[position].next) into.next.push_back(merged_as[next]);
  }
  for (Position& position : merged) sort_unique(position.next);
  positions_ = std::move(merged);
}

}  // namespace gpuspan::suite::adfa
