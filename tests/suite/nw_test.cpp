#include "base/random.hpp"
#include "suite/harness/backend.hpp"
#include "suite/nw/generate.hpp"
#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

namespace nw = suite::nw;

class CpuAlignment : public ::testing::Test {
 protected:
  /// The extremes of the gap costs are where 8 bits would first overflow.
  nw::Scheme random_scheme() {
    const nw::Alphabet alphabet = random.below(2) == 0 ? nw::Alphabet::dna : nw::Alphabet::protein;
    const auto open =
        static_cast<int>(random.below(3) == 0 ? suite::max_gap_cost : random.between(1, suite::max_gap_cost));
    const std::array<int, 3> extends{1, open, static_cast<int>(random.between(1, open))};
    return nw::Scheme::make(alphabet, false, open, extends[random.below(3)]);
  }

  /// Some are runs of one letter, which give the highest and the lowest scores.
  std::vector<uint8_t> random_sequence(const nw::Scheme& scheme, size_t length) {
    std::vector<uint8_t> letters(length, scheme.alphabet == nw::Alphabet::dna ? 0 : 17);
    if (random.below(4) == 0) return letters;
    for (uint8_t& letter : letters) letter = static_cast<uint8_t>(random.below(scheme.letters()));
    return letters;
  }

  Random random{5};
};

TEST(ReferenceAlignment, ChargesEndGapsAsOpenPlusExtensions) {
  const auto scheme = nw::Scheme::make(nw::Alphabet::dna, false);
  const auto score = [&](const std::vector<uint8_t>& a, const std::vector<uint8_t>& b) {
    return nw::reference_score(scheme, a, b);
  };
  EXPECT_EQ(score({0, 1, 2, 3}, {0, 1, 2, 3}), 8);
  EXPECT_EQ(score({0, 1, 2, 3}, {0}), 2 - (5 + 2 * 2));
  EXPECT_EQ(score({4}, {4}), -3);
}

TEST_F(CpuAlignment, AllPairsAgreeWithTheReferenceAtEveryWidth) {
  for (const int bits : simd_widths()) {
    for (int trial = 0; trial < 24; ++trial) {
      nw::PairJob job{random_scheme()};
      std::vector<size_t> lengths(random.between(2, trial % 2 == 0 ? 6 : 90));
      for (size_t& length : lengths) length = random.between(1, lengths.size() <= 6 ? 700 : 45);
      std::ranges::sort(lengths, std::greater());
      std::vector<std::vector<uint8_t>> sequences;
      for (const size_t length : lengths)
        job.sequences.emplace_back(sequences.emplace_back(random_sequence(job.scheme, length)));
      job.runs = decompose::pair_runs(lengths, 1, 0);
      std::vector<int32_t> scores(job.pairs());
      suite::make_cpu_backend(1 + trial % 3, bits)->make_pair_aligner(job)->align(scores);
      for (size_t a = 0; a < lengths.size(); ++a) {
        for (size_t b = a + 1; b < lengths.size(); ++b) {
          ASSERT_EQ(scores[decompose::pair_index(lengths.size(), a, b)],
                    nw::reference_score(job.scheme, sequences[a], sequences[b]))
              << bits << " bits, trial " << trial;
        }
      }
    }
  }
}

TEST_F(CpuAlignment, BandsAgreeWithTheReferenceWhateverTheirShape) {
  for (const int bits : simd_widths()) {
    for (int trial = 0; trial < 40; ++trial) {
      const nw::Scheme scheme = random_scheme();
      const auto rows = random_sequence(scheme, random.between(1, trial % 8 == 0   ? 30000
                                                                  : trial % 2 == 0 ? 3000
                                                                                   : 130));
      const auto columns = random_sequence(scheme, random.between(1, 600));
      const auto band = suite::make_cpu_backend(1 + trial % 3, bits)->make_band(scheme, {});
      ASSERT_EQ(nw::align_alone(*band, scheme, rows, columns, random.between(30, 700)),
                nw::reference_score(scheme, rows, columns))
          << bits << " bits, trial " << trial;
    }
  }
}

TEST_F(CpuAlignment, ScoresFarPast16BitsAreExact) {
  const auto scheme = nw::Scheme::make(nw::Alphabet::protein, false);
  const std::vector<uint8_t> tryptophans(12000, 17);
  const nw::Letters all(tryptophans);
  nw::PairJob job{scheme, {all}, {{0, {1, 65}, 0}}};
  job.sequences.resize(65, all.first(4000));
  std::vector<int32_t> scores(64);
  const auto backend = suite::make_cpu_backend(1, 0);
  backend->make_pair_aligner(job)->align(scores);
  EXPECT_THAT(scores, ::testing::Each(4000 * 11 - (11 + 7999)));
  EXPECT_EQ(nw::align_alone(*backend->make_band(scheme, {}), scheme, all, all), 12000 * 11);
}

TEST(GeneratedSequences, HaveTheSizeAskedForAndFollowTheSeed) {
  nw::Sequences proteins = nw::generate_sequences(nw::Alphabet::protein, 2000, 1);
  EXPECT_NEAR(static_cast<double>(proteins.codes.size()) / 2000, nw::mean_protein_length, 20);
  EXPECT_EQ(proteins.codes, nw::generate_sequences(nw::Alphabet::protein, 2000, 1).codes);
  EXPECT_NE(proteins.codes, nw::generate_sequences(nw::Alphabet::protein, 2000, 2).codes);
  EXPECT_EQ(nw::generate_long_pair(nw::Alphabet::dna, 777, 1).starts, (std::vector<size_t>{0, 777, 1554}));
}

}  // namespace
}  // namespace gpuspan::test
