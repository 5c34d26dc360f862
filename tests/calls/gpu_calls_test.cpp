#include "calls/gpu_calls.hpp"

#include <gtest/gtest.h>

namespace gpuspan::test {
namespace {

TEST(GpuCalls, AreClassedAlikeAcrossRuntimeDriverAndHip) {
  using enum calls::CallClass;
  const std::vector<std::pair<std::string, calls::CallClass>> cases{{"cudaLaunchKernelExC", launch},
                                                                    {"hipExtModuleLaunchKernel", launch},
                                                                    {"cuMemsetD8Async", launch},
                                                                    {"hipGraphLaunch", graph_launch},
                                                                    {"cudaGraphAddMemcpyNode", local},
                                                                    {"cudaMemcpyAsync", copy},
                                                                    {"cuMemcpyDtoH", blocking_copy},
                                                                    {"hipMemcpyWithStream", blocking_copy},
                                                                    {"cuCtxSynchronize", device_sync},
                                                                    {"cudaStreamSynchronize", stream_sync},
                                                                    {"cudaStreamWaitEvent", stream_wait},
                                                                    {"cudaEventQuery", poll},
                                                                    {"cudaFreeHost", allocation},
                                                                    {"cudaGetDevice", local},
                                                                    {"INVALID", local}};
  for (const auto& [name, expected] : cases) EXPECT_EQ(calls::classify(name), expected) << name;
}

TEST(GpuCalls, AnAsynchronousCopyWaitsOnlyWithPageableMemory) {
  EXPECT_TRUE(calls::waits(calls::CallClass::copy, true));
  EXPECT_FALSE(calls::waits(calls::CallClass::copy, false));
}

}  // namespace
}  // namespace gpuspan::test
