#include "suite/nw/gpu_scoring.hpp"

namespace gpuspan::suite::nw {

static_assert(gpu::table_stride == max_alphabet_size + 1);
static_assert(gpu::padding_score <= -max_gap_cost &&
              gpu::score_bias + gpu::padding_score >= 3 * max_gap_cost);

GpuScoring::GpuScoring(const Scheme& scheme, cuda::Stream& stream)
    : table_(size_t{gpu::table_stride} * gpu::table_stride),
      scoring_{table_.device.data(), static_cast<int>(scheme.letters()), scheme.shifted_open(),
               scheme.extend} {
  const auto entry = [&](size_t row, size_t column) -> int16_t& {
    return table_.host.data()[row * gpu::table_stride + column];
  };
  std::ranges::fill(table_.host.span(), gpu::padding_score);
  for (size_t row = 0; row < scheme.letters(); ++row) {
    for (size_t column = 0; column < scheme.letters(); ++column) {
      entry(row, column) = static_cast<int16_t>(scheme.shifted_score(row, column));
    }
    entry(row, separator()) = static_cast<int16_t>(gpu::score_bias - scheme.shifted_open());
  }
  entry(separator(), separator()) = gpu::score_bias;
  stream.upload(table_);
  stream.wait();
}

}  // namespace gpuspan::suite::nw
