// What the compiler made of the kernels for Hopper, which needs no GPU to read.

#include "base/host.hpp"
#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

class HopperCode : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!find_on_path("cuobjdump") || !find_on_path("nvdisasm"))
      GTEST_SKIP() << "cuobjdump or nvdisasm is not on PATH";
    code_ = run({"cuobjdump", "-sass", "-arch", "sm_90", installed("lib/libgpuspan-suite-cuda.so")}).out;
    if (is_sanitized) GTEST_SKIP() << "this build has no sm_90 code";
  }

  /// How often an instruction occurs in the first kernel whose mangled name holds `kernel`.
  [[nodiscard]] size_t count(const std::string& kernel, const std::string& instruction) const {
    const size_t start = kernel.empty() ? 0 : code_.find(kernel);
    const size_t end = kernel.empty() ? code_.size() : code_.find("Function :", start);
    size_t found = 0;
    for (size_t at = code_.find(" " + instruction, start); at < end;
         at = code_.find(" " + instruction, at + 1))
      ++found;
    return found;
  }

 private:
  std::string code_;
};

TEST_F(HopperCode, AlignmentUsesPackedDpxOnRegisterTiles) {
  // For each row of the tiles of 4, 8, 12 and 16: two gaps, and the best of three.
  EXPECT_GE(count("align_pairsILb1", "VIADDMNMX.U16x2"), 2 * (4 + 8 + 12 + 16));
  EXPECT_GE(count("align_pairsILb1", "VIMNMX3.U16x2"), 4 + 8 + 12 + 16);
  EXPECT_GE(count("align_pairsILb1", "LDS.128"), 1 + 2 + 3 + 4);
  EXPECT_GE(count("advance_bandILb1", "VIADDMNMX"), 2 * 16);
}

TEST_F(HopperCode, CompressionComparesTwoCodesAnInstruction) {
  EXPECT_GE(count("search_defaultsIt", "VIADDMNMX.U16x2"), 32);
}

TEST_F(HopperCode, NothingSpills) {
  EXPECT_GT(count("", "EXIT"), 0);
  EXPECT_EQ(count("", "STL") + count("", "LDL"), 0);
}

}  // namespace
}  // namespace gpuspan::test
