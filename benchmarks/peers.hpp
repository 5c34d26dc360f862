#pragma once

// Each peer runs on one thread. This header is also read as C++17.

#include <cstdint>
#include <string>
#include <vector>

namespace gpuspan::benchmark {

// These align all pairs with the suite's default affine scoring, and return the sum of the scores.

/// The names of parasail's global routines that use a query profile and `bits`-bit lanes.
std::vector<std::string> parasail_routines(int bits);
int64_t parasail_all_pairs(const std::string& routine, const std::vector<std::string>& sequences,
                           bool is_dna);

/// Lays the pairs out on construction, so that only the aligning is timed.
class SeqanDnaPairs {
 public:
  explicit SeqanDnaPairs(const std::vector<std::string>& sequences);
  SeqanDnaPairs(const SeqanDnaPairs&) = delete;
  SeqanDnaPairs& operator=(const SeqanDnaPairs&) = delete;
  ~SeqanDnaPairs();

  [[nodiscard]] int64_t align() const;

 private:
  struct Sets;
  Sets* sets_;
};

/// A-DFA with k = 1, as a loop over rows of 256 16-bit targets that the compiler vectorises.
/// Returns the number of labelled moves.
int64_t plain_adfa(const std::vector<uint16_t>& rows);

}  // namespace gpuspan::benchmark
