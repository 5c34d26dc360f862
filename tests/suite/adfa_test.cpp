#include "base/random.hpp"
#include "suite/adfa/compile.hpp"
#include "suite/adfa/compress.hpp"
#include "suite/harness/backend.hpp"
#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

namespace adfa = suite::adfa;

class Adfa : public ::testing::Test {
 protected:
  static adfa::Dfa generated(size_t states, uint64_t seed) {
    return minimise(determinise(adfa::generate_rules(states, seed), {states + 1, 1e9}));
  }

  static adfa::Dfa compiled(const std::string& rule) {
    adfa::Nfa nfa;
    nfa.add(adfa::parse_rule(rule));
    return minimise(determinise(std::move(nfa), {100000, 1e9}));
  }

  static adfa::Compression compressed(const adfa::Dfa& dfa, size_t k, int simd_bits,
                                      size_t most_narrow_codes = 65536) {
    const auto table = adfa::CodedTable::make(dfa, most_narrow_codes);
    adfa::Compression compression(dfa, k);
    compression.run(*suite::make_cpu_backend(2, simd_bits)->make_searcher(table), *suite::single_rank());
    return compression;
  }
};

TEST_F(Adfa, TheGeneratorGivesExactlyTheStatesAskedFor) {
  for (const size_t states : {1, 2, 3, 50, 1234, 20000})
    EXPECT_EQ(generated(states, states).states(), states);
}

TEST_F(Adfa, EveryChoiceIsThePlainSearchsAtEveryWidthAndCodeSize) {
  for (const int bits : simd_widths()) {
    // As they are, numbered within each class, and 32 bits wide.
    for (const size_t most_narrow_codes : {65536, 500, 1}) {
      for (const size_t k : {1, 3}) {
        const adfa::Dfa dfa = k == 1 ? generated(700, bits) : compiled("a[ab]{4}c.*(de|f{3,40})");
        const adfa::Compression compression = compressed(dfa, k, bits, most_narrow_codes);
        for (size_t state = 0; state < dfa.states(); ++state)
          ASSERT_TRUE(compression.is_best(state) && compression.is_sound(state));
      }
    }
  }
}

TEST_F(Adfa, TiesAreSettledExactlyWhereChainsAreTooLongForALane) {
  const adfa::Dfa dfa{.classes = 1, .next = std::vector<uint32_t>(400)};
  const auto table = adfa::CodedTable::make(dfa);
  std::vector<uint32_t> chains(399, 300);
  chains[150] = chains[390] = 200;
  std::vector<adfa::Choice> best(400);
  suite::make_cpu_backend(1, 0)->make_searcher(table)->search({399, 400}, chains, best);
  EXPECT_EQ(best[399], adfa::make_choice(0, 200, 150));
}

TEST_F(Adfa, TheCompressedAutomatonMovesAsTheDfaDoesWithinTheVisitBound) {
  const adfa::Dfa dfa = generated(900, 1);
  Random random(7);
  for (const size_t k : {1, 2, 4}) {
    const adfa::Compression compression = compressed(dfa, k, 0);
    size_t visits = 0;
    uint32_t state = 0;
    for (int step = 0; step < 20000; ++step) {
      // Mostly the byte that leads deepest, since random text never leaves the first states.
      const std::span row = dfa.row(state);
      const size_t byte_class =
          random.below(12) == 0 ? random.below(dfa.classes) : std::ranges::max_element(row) - row.begin();
      for (++visits; dfa.row(compression.default_of(state).value_or(state))[byte_class] == row[byte_class];
           ++visits) {
        const std::optional<uint32_t> fallback = compression.default_of(state);
        if (!fallback) break;
        state = *fallback;
      }
      state = dfa.row(state)[byte_class];
      ASSERT_EQ(state, row[byte_class]);
    }
    EXPECT_LE(visits, 20000 * (k + 1) / k);
  }
}

TEST_F(Adfa, AFalseOrAWorseChoiceIsCaught) {
  const adfa::Dfa dfa = generated(300, 1);
  adfa::Compression compression = compressed(dfa, 1, 0);
  compression.choices()[299] += adfa::make_choice(1, 0, 0);
  EXPECT_FALSE(compression.is_sound(299));
  EXPECT_FALSE(compression.is_best(299));
}

}  // namespace
}  // namespace gpuspan::test
