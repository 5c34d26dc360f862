#include "report/bench_document.hpp"

#include "support/bench_fixture.hpp"
#include "support/made_trace.hpp"

namespace gpuspan::test {
namespace {

class BenchDocument : public ::testing::Test {
 protected:
  nlohmann::json run{{"workload", "work"},
                     {"title", "Some work"},
                     {"problem", "small"},
                     {"device", "cpu"},
                     {"hardware", "A chip"},
                     {"ranks", 1},
                     {"threads", 1},
                     {"seconds", 0.5},
                     {"spread", nullptr},
                     {"rate", 2e9},
                     {"unit", "op/s"},
                     {"verified", true},
                     {"notes", nlohmann::json::array()}};
  MadeTrace trace{1, 100};
  report::BenchResults results;

  std::string terminal() {
    results.add_run(run, trace);
    return report::render_terminal(results.document(), 200);
  }
};

TEST_F(BenchDocument, TheVerdictComesFirstAndNamesTheLimit) {
  EXPECT_THAT(terminal(),
              ::testing::StartsWith(
                  "A chip: every answer is right.\n"
                  "Some work (work) reaches 2.00 Gop/s on 1 rank and is limited by the speed of the CPU"));
  EXPECT_EQ(results.status(), ExitStatus::done);
}

TEST_F(BenchDocument, AWrongAnswerHasNoRateAndFailsTheCommand) {
  run.update({{"verified", false}, {"rate", nullptr}, {"error", "row 3 is wrong"}});
  EXPECT_THAT(terminal(), ::testing::AllOf(HasSubstr("WRONG ANSWERS"), HasSubstr("row 3 is wrong"),
                                           Not(HasSubstr("op/s"))));
  EXPECT_EQ(results.status(), ExitStatus::check_failed);
}

TEST_F(BenchDocument, LostRecordsMakeTheSplitUnknownAndNotZero) {
  trace.processes[0].dropped_records = 3;
  EXPECT_THAT(terminal(), ::testing::AllOf(HasSubstr("3 trace records lost"), Not(HasSubstr("0%"))));
  EXPECT_TRUE(
      nlohmann::json::parse(report::render_json(results.document()))["runs"][0]["time_split"].is_null());
}

TEST_F(BenchDocument, SeveralRankCountsGiveASpeedUpOverTheFewest) {
  run.update({{"ranks", 8}, {"rate", 6e9}});
  results.add_run(run, MadeTrace(8, 100));
  EXPECT_EQ(results.document().charts.size(), 1);
  run.update({{"ranks", 2}, {"rate", 2e9}});
  results.add_run(run, MadeTrace(2, 100));
  const auto chart = std::get<report::LineChart>(results.document().charts.at(1));
  using Points = std::vector<std::pair<double, double>>;
  EXPECT_EQ(chart.y_label, "speed-up over 2 ranks");
  EXPECT_EQ(chart.lines.at(0).points, (Points{{2, 1}, {8, 3}}));
  EXPECT_EQ(chart.lines.at(1).points, (Points{{2, 1}, {8, 4}}));
}

TEST_F(BenchDocument, TextFromOutsideStaysText) {
  results.add_note("file \x1b[2J\xff");
  EXPECT_THAT(terminal(), HasSubstr("file \\x1b[2J"));
  EXPECT_TRUE(nlohmann::json::accept(report::render_json(results.document())));
}

}  // namespace
}  // namespace gpuspan::test
