#include "base/units.hpp"

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

TEST(Units, KeepThreeDigitsAcrossPrefixes) {
  EXPECT_EQ(format_rate(58.34e9, "cell/s"), "58.3 Gcell/s");
  EXPECT_EQ(format_rate(999.7e9, "FLOP/s"), "1.00 TFLOP/s");
  EXPECT_EQ(format_seconds(0.0123), "12.3 ms");
  EXPECT_EQ(format_seconds(4000), "4000 s");
  EXPECT_EQ(format_bytes(3 << 20), "3.00 MiB");
}

TEST(Units, TimesNeedAUnitAndAPositiveValue) {
  EXPECT_DOUBLE_EQ(parse_seconds("90s"), 90);
  EXPECT_DOUBLE_EQ(parse_seconds("1.5 min"), 90);
  for (const char* bad : {"90", "-1s", "0s", "s", "1,5s", "infs", "3 parsecs"}) {
    EXPECT_THAT(message_of([&] { parse_seconds(bad); }), HasSubstr("is not a time")) << bad;
  }
}

TEST(Statistics, OneOutlierMovesNeitherMedianNorSpread) {
  const std::vector<double> samples{1.00, 1.01, 0.99, 1.00, 50, 1.00, 1.01};
  EXPECT_DOUBLE_EQ(median(samples), 1.00);
  EXPECT_NEAR(relative_spread(samples), 0.005, 1e-9);
  EXPECT_TRUE(median_is_stable(samples));
}

TEST(Statistics, FewOrScatteredSamplesAreNotStable) {
  EXPECT_FALSE(median_is_stable({1, 1, 1, 1}));
  EXPECT_FALSE(median_is_stable({1, 1.1, 1.2, 1.3, 1.4, 1.5}));
}

TEST(Text, ControlCharactersCannotReachATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\r\n"), "a\\x1b[2J\\x0d\n");
}

TEST(Text, NorCanUnicodeControls) {
  EXPECT_EQ(printable("a\xc2\x9b"
                      "b\xc3\xa9"),
            "a?b\xc3\xa9");
}

TEST(Text, HexCarriesEveryByte) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  EXPECT_EQ(from_hex(to_hex(bytes)), bytes);
}

}  // namespace
}  // namespace gpuspan::test
