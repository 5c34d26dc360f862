#pragma once

#include <memory>

#include "suite/nw/scheme.hpp"

namespace gpuspan::suite::nw {

struct BandLimits {
  size_t rows = 0;
  size_t columns = 0;
  bool edges_may_be_on_device = false;
};

/// The whole matrix of a pair and the hardware on it, which every rank sees alike.
struct WavefrontShape {
  size_t rows = 0;
  size_t columns = 0;
  size_t threads = 0;  ///< Of all ranks; 0 for the band's own.
};

struct BandTask {
  Letters rows;
  Letters columns;
  size_t block_columns = 0;
  bool is_first = true;  ///< If not, the rows are a multiple of decompose::band_granule.
  bool is_last = true;
};

/// Consecutive rows of one pair's matrix, computed as a pipeline over blocks of columns.
class Band {
 public:
  struct Pipeline {
    size_t blocks = 0;
    size_t delay = 0;  ///< Block b enters at step b, and can be awaited after step b + delay.
  };

  virtual ~Band() = default;

  [[nodiscard]] virtual size_t block_columns(const WavefrontShape& shape) const = 0;
  virtual Pipeline start(const BandTask& task) = 0;
  /// Where a block's top edge is put before it enters, and where its bottom edge is once awaited.
  virtual std::span<std::byte> edge(size_t block) = 0;
  virtual void advance(size_t step) = 0;
  virtual void await(size_t block) = 0;
  /// After the last step. In the last band, returns the pair's shifted score.
  virtual int64_t finish() = 0;
};

std::unique_ptr<Band> make_cpu_band(const Scheme& scheme, int threads);

int32_t unshifted(const Scheme& scheme, int64_t shifted, size_t rows, size_t columns);

/// One pair in one band.
int32_t align_alone(Band& band, const Scheme& scheme, Letters rows, Letters columns,
                    size_t block_columns = 0);

}  // namespace gpuspan::suite::nw
