#include <algorithm>

#include "peers.hpp"

namespace gpuspan::benchmark {

int64_t plain_adfa(const std::vector<uint16_t>& rows) {
  const size_t states = rows.size() / 256;
  std::vector<int> chain(states);
  int64_t labelled = 256;
  size_t candidates = 0;
  size_t depth_end = 1;
  for (size_t s = 1; s < states; ++s) {
    if (s == depth_end) {
      depth_end = *std::max_element(&rows[candidates * 256], &rows[s * 256]) + size_t{1};
      candidates = s;
    }
    int most_common = -1;
    size_t best = 0;
    for (size_t t = 0; t < candidates; ++t) {
      uint16_t common = 0;
      for (size_t c = 0; c < 256; ++c)
        common += static_cast<uint16_t>(rows[s * 256 + c] == rows[t * 256 + c]);
      if (common > most_common || (common == most_common && chain[t] < chain[best])) {
        most_common = common;
        best = t;
      }
    }
    chain[s] = most_common == 1 ? 0 : chain[best] + 1;
    labelled += most_common == 1 ? 256 : 256 - most_common;
  }
  return labelled;
}

}  // namespace gpuspan::benchmark
