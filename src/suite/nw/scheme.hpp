#pragma once

#include <array>

#include "suite/nw/sequences.hpp"

namespace gpuspan::suite::nw {

inline constexpr size_t max_alphabet_size = letters_of(Alphabet::protein).size();

/// Global alignment with end gaps charged. A gap of length L costs open + (L - 1) extend, so equal costs are
/// linear gaps. 1 <= extend <= open <= max_gap_cost.
///
/// Both back ends work on shifted scores, H(i, j) + (i + j) extend. In those, a gap costs `shifted_open`
/// whatever its length, which takes two subtractions out of every cell.
struct Scheme {
  Alphabet alphabet = Alphabet::protein;
  int open = 0;
  int extend = 0;
  std::array<std::array<int8_t, max_alphabet_size>, max_alphabet_size> scores{};

  /// BLOSUM62, or +2 and -3 with N matching nothing. A cost of 0 takes the default.
  static Scheme make(Alphabet alphabet, bool linear, int open = 0, int extend = 0);

  [[nodiscard]] size_t letters() const { return letters_of(alphabet).size(); }
  [[nodiscard]] bool is_affine() const { return open != extend; }
  [[nodiscard]] int shifted_open() const { return open - extend; }
  [[nodiscard]] int shifted_score(size_t a, size_t b) const { return scores[a][b] + 2 * extend; }
  /// The most that aligning this letter can add to a shifted score.
  [[nodiscard]] int best_shifted_score(size_t letter) const;
  /// The longest sequence for which every score, shifted or not, fits in 32 bits.
  [[nodiscard]] size_t max_length() const;
};

/// Gotoh's algorithm as it is usually written, to check the fast ones against.
int64_t reference_score(const Scheme& scheme, Letters a, Letters b);

}  // namespace gpuspan::suite::nw
