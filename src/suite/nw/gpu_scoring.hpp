#pragma once

#include "suite/cuda/runtime.hpp"
#include "suite/nw/gpu_kernels.hpp"
#include "suite/nw/scheme.hpp"

namespace gpuspan::suite::nw {

/// A scheme in the form that the kernels take.
class GpuScoring {
 public:
  GpuScoring(const Scheme& scheme, cuda::Stream& stream);

  [[nodiscard]] const gpu::Scoring& get() const { return scoring_; }
  [[nodiscard]] uint8_t separator() const { return static_cast<uint8_t>(scoring_.letters); }

 private:
  cuda::Mirror<int16_t> table_;
  gpu::Scoring scoring_;
};

}  // namespace gpuspan::suite::nw
