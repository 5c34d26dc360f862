#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

class TraceCommands : public WithFiles {
 protected:
  TraceCommands() { std::filesystem::copy(GPUSPAN_FIXTURES "/trace_v1", job_); }

  static Finished command(const Words& arguments) { return run(Words{installed("bin/gpuspan")} + arguments); }

  const std::string job_ = path("job");
};

TEST_F(TraceCommands, ExportTellsTheFormatFromTheName) {
  for (const auto& [name, start] :
       {std::pair("a.csv", "rank,"), {"a.sqlite", "SQLite"}, {"a.pftrace", "\n"}}) {
    EXPECT_EQ(command({"export", job_, "--output", path(name)}).status, 0);
    EXPECT_TRUE(read_file(path(name)).starts_with(start)) << name;
  }
}

TEST_F(TraceCommands, ExportPrintsTheChosenRank) {
  const Finished done =
      command({"export", "--ranks", "1", job_, "-o", "-", "--format", "csv", "--from", "0s"});
  EXPECT_THAT(done.out, HasSubstr("\n1,"));
  EXPECT_THAT(done.out, Not(HasSubstr("\n0,")));
}

TEST_F(TraceCommands, ARefusedExportLeavesTheOldFile) {
  const std::string old = write("old.csv", "old");
  for (const Words& options : std::vector<Words>{{"--from", "5"},
                                                 {"--from", "9h"},
                                                 {"--from", "2s", "--to", "1s"},
                                                 {"--ranks", "9"},
                                                 {"--ranks", "x"}}) {
    EXPECT_EQ(command(Words{"export", job_, "-o", old} + options).status, 2) << options[1];
    EXPECT_EQ(read_file(old), "old");
  }
  EXPECT_THAT(command({"export", job_, "-o", path("a.txt")}).error, HasSubstr("--format"));
}

TEST_F(TraceCommands, NeitherWritesOverItsInput) {
  const std::string rank = job_ + "/rank-0.gpuspan";
  const std::string before = read_file(rank);
  std::filesystem::create_symlink(rank, path("link"));
  for (const std::string& input : {job_, rank}) {
    EXPECT_EQ(command({"export", input, "-o", rank, "--format", "csv"}).status, 2);
    EXPECT_EQ(command({"export", input, "-o", path("link"), "--format", "csv"}).status, 2);
    EXPECT_EQ(command({"compare", input, input, "--json", rank}).status, 2);
  }
  EXPECT_EQ(read_file(rank), before);
}

TEST_F(TraceCommands, CompareFindsATraceEqualToItsSavedReport) {
  ASSERT_EQ(command({"report", job_, "--json", path("saved")}).status, 0);
  const Finished done =
      command({"compare", path("saved"), job_, "--fail-above", "0%", "--json", "-", "--html", path("page")});
  ASSERT_EQ(done.status, 0) << done.error;
  EXPECT_EQ(nlohmann::json::parse(done.out).at("change"), 0);
  EXPECT_THAT(read_file(path("page")), HasSubstr("Passed"));
  EXPECT_EQ(command({"compare", job_, job_, "--fail-above", "5"}).status, 2);
}

TEST_F(TraceCommands, CompareGatesOnWhatBenchWrites) {
  nlohmann::json result = bench_cpu({"mm", "--size", "64", "--ranks", "1"}).document;
  const std::string before = write("before", result.dump());
  result["runs"][0]["rate"] = result["runs"][0]["rate"].get<double>() / 2;
  const std::string after = write("after", result.dump());
  EXPECT_EQ(command({"compare", before, after, "--fail-above", "5%"}).status, 1);
  EXPECT_EQ(command({"compare", after, before, "--fail-above", "5%"}).status, 0);
  EXPECT_EQ(command({"compare", before, job_}).status, 2);
}

}  // namespace
}  // namespace gpuspan::test
