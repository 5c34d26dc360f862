#include <cmath>

#include "suite/mm/matrices.hpp"
#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

TEST(Matrices, AValueDependsOnlyOnItsPlace) {
  const auto backend = suite::make_cpu_backend(1, 0);
  suite::mm::Block whole(*backend, {0, 10}, {0, 10}, sizeof(double));
  suite::mm::Block part(*backend, {4, 5}, {3, 10}, sizeof(double));
  whole.fill(1, 10, 2);
  part.fill(1, 10, 1);
  EXPECT_TRUE(std::ranges::equal(part.bytes(), whole.bytes({4, 5}).subspan(3 * sizeof(double))));
}

TEST(Matrices, NoSumOfProductsCanLoseABit) {
  const auto backend = suite::make_cpu_backend(1, 0);
  for (const size_t order : {1, 1000, 4096, 4097, 1 << 24}) {
    suite::mm::Block block(*backend, {0, 1}, {0, 4000}, sizeof(float));
    block.fill(1, order, 1);
    const std::span values(reinterpret_cast<const float*>(block.bytes().data()), 4000);
    const double largest =
        std::abs(std::ranges::max(values, {}, [](float value) { return std::abs(value); }));
    EXPECT_LE(largest * largest * static_cast<double>(order), 0x1p24);
    EXPECT_GE(largest * largest * static_cast<double>(order), 0x1p21);
  }
}

TEST(Matrices, TheSmallestChangeToAnElementChangesTheCheck) {
  const auto backend = suite::make_cpu_backend(1, 0);
  suite::mm::Block block(*backend, {0, 3}, {0, 3}, sizeof(double));
  block.fill(1, 3, 1);
  const auto sums = [&] {
    std::vector<uint64_t> result(3);
    block.add_weighted_lines(std::vector<uint64_t>{3, 5, 7}, result, 1);
    return result;
  };
  const std::vector<uint64_t> before = sums();
  block.bytes()[4 * sizeof(double)] ^= std::byte{1};
  EXPECT_THAT(sums(), ::testing::ElementsAre(before[0], ::testing::Ne(before[1]), before[2]));
}

}  // namespace
}  // namespace gpuspan::test
