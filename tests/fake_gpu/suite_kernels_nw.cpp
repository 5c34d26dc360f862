#include "fake_gpu/device_code.hpp"
#include "suite/nw/gpu_kernels.cu"

namespace {

[[gnu::constructor]] void register_nw_kernels() {
  for (const bool affine : {false, true}) {
    fake_gpu::register_kernel(gpuspan::suite::nw::gpu::pairs_kernel(affine));
    for (const bool dna : {false, true})
      fake_gpu::register_kernel(gpuspan::suite::nw::gpu::band_kernel(affine, dna));
  }
}

}  // namespace
