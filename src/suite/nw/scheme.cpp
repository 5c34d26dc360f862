#include "suite/nw/scheme.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace gpuspan::suite::nw {
namespace {

// The lower triangle of BLOSUM62 (Henikoff and Henikoff, 1992), in the order of letters_of.
// clang-format off
constexpr std::array<int8_t, max_alphabet_size * (max_alphabet_size + 1) / 2> blosum62{
     4,
    -1, 5,
    -2, 0, 6,
    -2,-2, 1, 6,
     0,-3,-3,-3, 9,
    -1, 1, 0, 0,-3, 5,
    -1, 0, 0, 2,-4, 2, 5,
     0,-2, 0,-1,-3,-2,-2, 6,
    -2, 0, 1,-1,-3, 0, 0,-2, 8,
    -1,-3,-3,-3,-1,-3,-3,-4,-3, 4,
    -1,-2,-3,-4,-1,-2,-3,-4,-3, 2, 4,
    -1, 2, 0,-1,-3, 1, 1,-2,-1,-3,-2, 5,
    -1,-1,-2,-3,-1, 0,-2,-3,-2, 1, 2,-1, 5,
    -2,-3,-3,-3,-2,-3,-3,-3,-1, 0, 0,-3, 0, 6,
    -1,-2,-2,-1,-3,-1,-1,-2,-2,-3,-3,-1,-2,-4, 7,
     1,-1, 1, 0,-1, 0, 0, 0,-1,-2,-2, 0,-1,-2,-1, 4,
     0,-1, 0,-1,-1,-1,-1,-2,-2,-1,-1,-1,-1,-2,-1, 1, 5,
    -3,-3,-4,-4,-2,-2,-3,-2,-2,-3,-2,-3,-1, 1,-4,-3,-2,11,
    -2,-2,-2,-3,-2,-1,-2,-3, 2,-1,-1,-2,-1, 3,-3,-2,-2, 2, 7,
     0,-3,-3,-3,-1,-2,-2,-3,-3, 3, 1,-2, 1,-1,-2,-2, 0,-3,-1, 4,
    -2,-1, 3, 4,-3, 0, 1,-1, 0,-3,-4, 0,-3,-3,-2, 0,-1,-4,-3,-3, 4,
    -1, 0, 0, 1,-3, 3, 4,-2, 0,-3,-3, 1,-1,-3,-1, 0,-1,-3,-2,-2, 1, 4,
     0,-1,-1,-1,-2,-1,-1,-1,-1,-1,-1,-1,-1,-1,-2, 0, 0,-2,-1,-1,-1,-1,-1};
// clang-format on

int8_t substitution_score(Alphabet alphabet, size_t later, size_t earlier) {
  if (alphabet == Alphabet::protein) return blosum62[later * (later + 1) / 2 + earlier];
  return later == earlier && letters_of(alphabet)[later] != 'N' ? 2 : -3;
}

}  // namespace

Scheme Scheme::make(Alphabet alphabet, bool linear, int open, int extend) {
  const bool is_dna = alphabet == Alphabet::dna;
  if (linear) {
    if (open != 0 && extend != 0 && open != extend) {
      fail(ExitStatus::bad_input, "linear gaps have one cost, but --gap-open and --gap-extend differ");
    }
    if (open == 0 && extend == 0) open = is_dna ? 3 : 4;
    open = extend = std::max(open, extend);
  }
  if (open == 0) open = is_dna ? 5 : 11;
  if (extend == 0) extend = is_dna ? 2 : 1;
  if (extend > open) {
    fail(ExitStatus::bad_input, "extending a gap ({}) may not cost more than opening one ({})", extend, open);
  }
  Scheme scheme{alphabet, open, extend};
  for (size_t a = 0; a < scheme.letters(); ++a) {
    for (size_t b = 0; b <= a; ++b)
      scheme.scores[a][b] = scheme.scores[b][a] = substitution_score(alphabet, a, b);
  }
  return scheme;
}

int Scheme::best_shifted_score(size_t letter) const {
  return std::max(0, std::ranges::max(std::span(scores[letter]).first(letters())) + 2 * extend);
}

size_t Scheme::max_length() const {
  int per_letter = 1;
  for (size_t letter = 0; letter < letters(); ++letter)
    per_letter = std::max(per_letter, best_shifted_score(letter));
  return (INT32_MAX - 2 * open) / per_letter;
}

int64_t reference_score(const Scheme& scheme, Letters a, Letters b) {
  const auto gap = [&](size_t length) {
    return -scheme.open - static_cast<int64_t>(length - 1) * scheme.extend;
  };
  constexpr int64_t never = INT64_MIN / 2;
  std::vector<int64_t> best(b.size() + 1, 0);
  std::vector<int64_t> gap_in_b(b.size() + 1, never);
  for (size_t j = 1; j <= b.size(); ++j) best[j] = gap(j);
  for (size_t i = 1; i <= a.size(); ++i) {
    int64_t diagonal = best[0];
    int64_t gap_in_a = never;
    best[0] = gap(i);
    for (size_t j = 1; j <= b.size(); ++j) {
      gap_in_a = std::max(gap_in_a - scheme.extend, best[j - 1] - scheme.open);
      gap_in_b[j] = std::max(gap_in_b[j] - scheme.extend, best[j] - scheme.open);
      const int64_t aligned = diagonal + scheme.scores[a[i - 1]][b[j - 1]];
      diagonal = best[j];
      best[j] = std::max({aligned, gap_in_b[j], gap_in_a});
    }
  }
  return best.back();
}

}  // namespace gpuspan::suite::nw
