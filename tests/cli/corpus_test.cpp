// Real inputs, against the answers of other people's tools.

#include <sstream>

#include "base/host.hpp"
#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

/// The parameter is the device.
class Corpus : public WithFiles, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (corpus_file("").empty()) GTEST_SKIP() << "GPUSPAN_CORPUS is not set";
    if (GetParam() == "gpu" && !has_nvidia_hardware()) GTEST_SKIP() << "this machine has no NVIDIA GPU";
  }

  static std::vector<Words> table(const std::string& name) {
    std::vector<Words> rows;
    std::istringstream lines(read_file(corpus_file("suite/" + name)));
    for (std::string line; std::getline(lines, line);) {
      std::istringstream cells(line);
      rows.emplace_back(std::istream_iterator<std::string>(cells), std::istream_iterator<std::string>());
    }
    return rows;
  }

  static BenchRun on_device(const Words& arguments) {
    return bench(arguments + Words{"--device", GetParam(), "--threads", "1"});
  }

  /// On 1, 2 and 3 ranks, and on a CPU at each vector width.
  void expect_output(const Words& arguments, const std::string& expected) {
    for (const int bits : GetParam() == "cpu" ? simd_widths() : std::vector{128}) {
      for (size_t ranks = 1; ranks <= count_or_one(3); ++ranks) {
        std::filesystem::remove(path("out"));
        ASSERT_TRUE(verified(on_device(arguments + Words{"--simd", std::to_string(bits), "--ranks",
                                                         std::to_string(ranks), "--output", path("out")}),
                             1));
        EXPECT_TRUE(read_file(path("out")) == expected) << bits << " bits, " << ranks << " ranks";
      }
    }
  }

  void expect_scores(const std::string& name, const Words& options, size_t column) {
    std::string expected = "i\tj\tscore\n";
    const std::vector<Words> rows = table(name + ".nw.tsv");
    for (const Words& row : std::span(rows).subspan(1))
      expected += row[0] + "\t" + row[1] + "\t" + row[column] + "\n";
    expect_output(Words{"nw", "--input", corpus_file("suite/" + name + ".fasta")} + options, expected);
  }
};

INSTANTIATE_TEST_SUITE_P(Cpu, Corpus, ::testing::Values("cpu"));
INSTANTIATE_TEST_SUITE_P(RealGpu, Corpus, ::testing::Values("gpu"));

TEST_P(Corpus, ProteinsAffine) { expect_scores("proteins", {}, 2); }
TEST_P(Corpus, ProteinsLinear) { expect_scores("proteins", {"--gaps", "linear"}, 3); }
TEST_P(Corpus, MitochondriaAffine) { expect_scores("mito", {}, 2); }
TEST_P(Corpus, MitochondriaLinear) { expect_scores("mito", {"--gaps", "linear"}, 3); }
TEST_P(Corpus, MitochondriaAsWavefronts) { expect_scores("mito", {"--wavefront"}, 2); }

TEST_P(Corpus, EveryDefaultAndLabel) {
  for (const std::string name : {"zeek_dpd", "backdoor100", "backdoor300"}) {
    expect_output({"adfa", "--input", corpus_file("suite/" + name + ".re")},
                  read_file(corpus_file("suite/" + name + ".adfa.tsv")));
  }
}

TEST_P(Corpus, SummariesForEachK) {
  const std::vector<Words> rows = table("adfa_summary.tsv");
  ASSERT_EQ(rows.size(), 4);
  for (const Words& row : std::span(rows).subspan(1)) {
    const auto result = [&](const char* k) {
      return on_device({"adfa", "--input", corpus_file("suite/" + row[0] + ".re"), "-k", k, "--ranks",
                        ranks_or_one("2")})
          .runs()
          .at(0)["result"];
    };
    const nlohmann::json first = result("1");
    const Words found{
        first["states"].dump(),        first["byte_classes"].dump(),          first["max_depth"].dump(),
        first["labelled"].dump(),      first["longest_default_chain"].dump(), result("2")["labelled"].dump(),
        result("4")["labelled"].dump()};
    EXPECT_EQ(found, Words(row.begin() + 2, row.end()));
  }
}

}  // namespace
}  // namespace gpuspan::test
