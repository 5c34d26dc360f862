#include "base/random.hpp"
#include "decompose/adfa_plan.hpp"
#include "decompose/mm_plan.hpp"
#include "decompose/nw_plan.hpp"
#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

TEST(MmPlan, StepsCoverTheInnerIndexOnceFromRanksThatHoldIt) {
  Random random(1);
  for (int trial = 0; trial < 500; ++trial) {
    const auto ranks = static_cast<int>(random.between(1, 30));
    const auto plan = decompose::MmPlan::make(random.between(1, trial % 2 == 0 ? 40 : 40000), ranks);
    const size_t width = random.between(1, 40) * (trial % 4 < 2 ? 1 : 64);
    ASSERT_EQ(plan.grid_rows * plan.grid_columns, ranks);
    size_t covered = 0;
    for (const decompose::MmStep& step : plan.steps(width)) {
      ASSERT_EQ(step.inner.begin, covered);
      ASSERT_THAT(step.inner.size(), ::testing::AllOf(::testing::Ge(1), ::testing::Le(width)));
      for (const Range held : {plan.columns(step.a_owner_column), plan.rows(step.b_owner_row)}) {
        ASSERT_TRUE(held.begin <= step.inner.begin && step.inner.end <= held.end);
      }
      covered = step.inner.end;
    }
    ASSERT_EQ(covered, plan.order);
  }
}

TEST(MmPlan, TheGridIsAsSquareAsTheRankCountAllows) {
  EXPECT_EQ(decompose::MmPlan::make(100, 12).grid_rows, 3);
  EXPECT_EQ(decompose::MmPlan::make(100, 7).grid_rows, 1);
}

TEST(NwPlan, RanksTakeEveryPairOnceInOrderAndEqualCells) {
  Random random(2);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<size_t> lengths(random.between(2, 60));
    for (size_t& length : lengths) length = random.between(1, trial % 3 == 0 ? 2 : 3000);
    std::ranges::sort(lengths, std::greater());
    const auto ranks = static_cast<int>(random.between(1, 9));
    std::vector<size_t> cells(ranks);
    size_t next_pair = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      const size_t first_pair = next_pair;
      for (const decompose::PairRun& run : decompose::pair_runs(lengths, ranks, rank)) {
        ASSERT_EQ(decompose::pair_index(lengths.size(), run.query, run.subjects.begin), next_pair);
        ASSERT_EQ(run.first_score, next_pair - first_pair);
        next_pair += run.subjects.size();
        for (size_t b = run.subjects.begin; b < run.subjects.end; ++b)
          cells[rank] += lengths[run.query] * lengths[b];
      }
    }
    ASSERT_EQ(next_pair, lengths.size() * (lengths.size() - 1) / 2);
    ASSERT_LE(std::ranges::max(cells) - std::ranges::min(cells), 2 * lengths[0] * lengths[1] + ranks);
  }
}

TEST(NwPlan, OnlyTheFirstBandIsRagged) {
  Random random(3);
  for (int trial = 0; trial < 500; ++trial) {
    const size_t rows = random.between(1, 9000);
    const auto ranks = static_cast<int>(random.between(1, 9));
    size_t covered = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      const Range band = decompose::band_rows(rows, ranks, rank);
      ASSERT_EQ(band.begin, covered);
      ASSERT_EQ(band.empty(), covered == rows);
      ASSERT_TRUE(rank == 0 || band.size() % decompose::band_granule == 0);
      covered = band.end;
    }
    ASSERT_EQ(covered, rows);
  }
}

TEST(AdfaPlan, CandidatesAreTheStatesAtLeastKShallower) {
  const std::vector<size_t> depth_starts{0, 1, 5, 12, 20};
  EXPECT_EQ(decompose::adfa_step(depth_starts, 1, 3).candidates, 12);
  EXPECT_EQ(decompose::adfa_step(depth_starts, 3, 3).candidates, 1);
  EXPECT_EQ(decompose::adfa_step(depth_starts, 1, 3).share(2, 1), (Range{16, 20}));
}

}  // namespace
}  // namespace gpuspan::test
