#include "suite/nw/band.hpp"

namespace gpuspan::suite::nw {

int32_t unshifted(const Scheme& scheme, int64_t shifted, size_t rows, size_t columns) {
  return static_cast<int32_t>(shifted - static_cast<int64_t>(rows + columns) * scheme.extend);
}

int32_t align_alone(Band& band, const Scheme& scheme, Letters rows, Letters columns, size_t block_columns) {
  if (block_columns == 0) block_columns = band.block_columns({rows.size(), columns.size()});
  const Band::Pipeline pipeline = band.start({rows, columns, block_columns});
  for (size_t step = 0; step < pipeline.blocks + pipeline.delay; ++step) band.advance(step);
  return unshifted(scheme, band.finish(), rows.size(), columns.size());
}

}  // namespace gpuspan::suite::nw
