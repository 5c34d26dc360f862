#include "fake_gpu/device_code.hpp"
#include "suite/adfa/gpu_kernels.cu"

namespace {

[[gnu::constructor]] void register_adfa_kernels() {
  for (const bool wide : {false, true})
    fake_gpu::register_kernel(gpuspan::suite::adfa::gpu::search_kernel(wide));
}

}  // namespace
