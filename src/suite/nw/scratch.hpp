#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/range.hpp"

namespace gpuspan::suite::nw {

/// Memory that is aligned to any vector, and kept from one use to the next.
class Scratch {
 public:
  /// Loses nothing unless it has to grow.
  int8_t* reserve(size_t bytes) {
    if (bytes > lines_.size() * sizeof(Line)) lines_.assign(divide_up(bytes, sizeof(Line)), {});
    return reinterpret_cast<int8_t*>(lines_.data());
  }

 private:
  struct alignas(64) Line {
    std::array<int8_t, 64> bytes;
  };

  std::vector<Line> lines_;
};

}  // namespace gpuspan::suite::nw
