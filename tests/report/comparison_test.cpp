#include "report/comparison.hpp"

#include "base/random.hpp"
#include "base/statistics.hpp"
#include "diagnose/change.hpp"
#include "report/saved_result.hpp"
#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

using nlohmann::json;

class Comparing : public WithFiles {
 protected:
  static json made_run(const std::string& workload, const std::vector<double>& times, double size = 1) {
    return {{"workload", workload},
            {"device", "cpu"},
            {"ranks", 1},
            {"threads", 2},
            {"size", size},
            {"settings", {{"k", 1}}},
            {"repetitions", times},
            {"seconds", median(times)},
            {"rate", size / median(times)},
            {"unit", "cell/s"},
            {"verified", true}};
  }

  static json made_bench(const std::vector<json>& runs) { return {{"schema", 1}, {"runs", runs}}; }

  /// The host takes all the time but 50 ns.
  static json made_report(double wall_ns, const std::vector<double>& steps_ns = {}) {
    const auto breakdown = [](double all_ns) {
      return json{{"gpu", 50},   {"host", all_ns - 50}, {"copy", 0},       {"communication", 0},
                  {"launch", 0}, {"sync", 0},           {"unexplained", 0}};
    };
    json data{{"wall_ns", wall_ns}, {"breakdown", breakdown(wall_ns)}, {"steps", nullptr}};
    data["kernels"] = json::array();
    for (const char* key : {"kernel_count", "kernel_ns", "memcpy_count", "h2d_bytes", "d2h_bytes"})
      data["totals"][key] = 1;
    if (steps_ns.empty()) return data;
    data["steps"] = {{"count", steps_ns.size()}, {"steady_ns", steps_ns}};
    data["steps"]["breakdown"] = breakdown(median(steps_ns));
    return data;
  }

  ExitStatus compare(const json& a, const json& b, std::optional<double> threshold = 0.05) {
    const report::Comparison comparison = report::compare_results({"a", a}, {"b", b}, threshold);
    data_ = comparison.document.data;
    text_ = report::render_terminal(comparison.document, 1000);
    return comparison.status;
  }

  const json steady_ = made_bench({made_run("nw", {0.99, 1, 1.01})});
  json data_;
  std::string text_;
};

TEST_F(Comparing, NoiseAloneIsCalledAChangeAboutOneTimeInTwenty) {
  Random random(1);
  for (const size_t count : {3, 5, 30}) {
    const auto draw = [&] {
      std::vector<double> times(count);
      for (double& time : times) {
        for (int term = 0; term < 12; ++term) time += static_cast<double>(random.below(1000));
      }
      return times;
    };
    int alarms = 0;
    for (int trial = 0; trial < 1000; ++trial)
      alarms += static_cast<int>(diagnose::measure_change(draw(), draw()).outcome() != "same");
    EXPECT_THAT(alarms, testing::AllOf(testing::Gt(15), testing::Lt(85))) << count;
  }
}

TEST_F(Comparing, FailsOnlyAboveTheThresholdAndBeyondNoise) {
  const json slower = made_bench({made_run("nw", {1.19, 1.2, 1.2, 1.21, 9})});
  EXPECT_EQ(compare(steady_, slower), ExitStatus::check_failed);
  EXPECT_THAT(text_, HasSubstr("nw on 1 rank takes 20.0% longer"));
  EXPECT_EQ(compare(steady_, slower, 0.25), ExitStatus::done);
  EXPECT_EQ(compare(steady_, slower, std::nullopt), ExitStatus::done);
  EXPECT_EQ(compare(slower, steady_, 0), ExitStatus::done);
  EXPECT_EQ(compare(steady_, steady_, 0), ExitStatus::done);
  EXPECT_EQ(compare(steady_, made_bench({made_run("nw", {0.9, 1.2, 1.5})})), ExitStatus::done);
  EXPECT_THAT(text_, HasSubstr("the noise is too large"));
}

TEST_F(Comparing, ComparesRatesWhereSizesDiffer) {
  EXPECT_EQ(compare(steady_, made_bench({made_run("nw", {3.9, 4, 4.1}, 4)})), ExitStatus::done);
  EXPECT_EQ(data_["runs"][0]["outcome"], "same");
  EXPECT_THAT(text_, HasSubstr("rates are compared"));
}

TEST_F(Comparing, ANarrowerVectorWidthIsACauseAndNotAnotherRun) {
  json narrow = made_bench({made_run("nw", {2})});
  narrow["runs"][0]["settings"]["simd_bits"] = 128;
  EXPECT_EQ(compare(steady_, narrow), ExitStatus::check_failed);
  EXPECT_THAT(text_, HasSubstr("128 in B"));
  EXPECT_TRUE(data_["runs"][0]["noise"].is_null());
}

TEST_F(Comparing, FailsWhenARunIsLostWrongOrDead) {
  const json both = made_bench({steady_["runs"][0], made_run("mm", {1})});
  EXPECT_EQ(compare(steady_, both), ExitStatus::done);
  EXPECT_EQ(data_["runs"][1]["outcome"], "new");
  EXPECT_EQ(compare(both, steady_), ExitStatus::check_failed);
  EXPECT_EQ(data_["runs"][1]["outcome"], "missing");

  json wrong = both;
  wrong["runs"][0].update({{"verified", false}, {"rate", nullptr}});
  EXPECT_EQ(compare(both, wrong), ExitStatus::check_failed);
  EXPECT_EQ(compare(wrong, both), ExitStatus::done);

  json dead = made_bench({});
  dead["failures"].push_back({{"workload", "nw"}, {"ranks", 1}, {"message", "rank 0 died"}});
  EXPECT_EQ(compare(steady_, dead), ExitStatus::check_failed);
  EXPECT_THAT(text_, HasSubstr("rank 0 died"));
}

TEST_F(Comparing, RefusesWhatCannotBeCompared) {
  const auto refusal = [&](const char* pointer, const json& value) {
    json changed = steady_;
    changed[json::json_pointer(pointer)] = value;
    return message_of([&] { compare(steady_, changed); });
  };
  EXPECT_THAT(refusal("/runs/0/threads", 8), HasSubstr("no verified run is in both"));
  EXPECT_THAT(refusal("/runs/0/settings/k", 2), HasSubstr("k 2"));
  EXPECT_THAT(refusal("/runs/0/rate", 0), HasSubstr("not a positive number"));
  EXPECT_THAT(refusal("/runs/0/seconds", "1"), HasSubstr("not as gpuspan writes it"));
  EXPECT_THAT(refusal("/schema", 2), HasSubstr("schema"));
  EXPECT_THAT(message_of([&] { compare(made_report(100), steady_); }), HasSubstr("b is a bench result"));
}

TEST_F(Comparing, TracesGoByTheirSteadyStepsWhereBothHaveThem) {
  const json stepped = made_report(1000, {99, 100, 101});
  EXPECT_EQ(compare(stepped, made_report(9000, {100, 100, 101, 101})), ExitStatus::done);
  EXPECT_EQ(compare(stepped, made_report(900, {149, 150, 151})), ExitStatus::check_failed);
  EXPECT_THAT(text_, HasSubstr("grew most is host, from 50.0 ns to 100 ns"));

  EXPECT_EQ(compare(made_report(9000), stepped), ExitStatus::done);
  EXPECT_EQ(data_["basis"], "wall");
  EXPECT_THAT(text_, HasSubstr("the noise is unknown"));
  EXPECT_THAT(text_, HasSubstr("-8.00 us"));
}

TEST_F(Comparing, AKernelBeyondAFullListIsNotTakenForAbsent) {
  json a = made_report(1000);
  json b = a;
  b["kernels"].push_back({{"name", "fused"}, {"total_ns", 7}});
  compare(a, b);
  EXPECT_EQ(data_["kernels"].at(0)["difference_ns"], 7);
  for (int i = 0; i < 100; ++i) a["kernels"].push_back({{"name", std::to_string(i)}, {"total_ns", 9}});
  compare(a, b);
  EXPECT_THAT(text_, Not(HasSubstr("fused")));
}

TEST_F(Comparing, PassesOnWhatLimitsEitherResult) {
  json cut = made_report(500);
  cut["notes"] = {"The file is cut off."};
  compare(made_report(1000), cut);
  EXPECT_THAT(text_, HasSubstr("B: The file is cut off."));
}

TEST_F(Comparing, TellsASavedResultFromATrace) {
  EXPECT_EQ(report::read_saved_result(write("result", steady_.dump())), steady_);
  for (const char* other : {R"({"schema": 1, "traceEvents": []})", "[]", "{}", "", "7", R"({"schema": 1)"})
    EXPECT_FALSE(report::read_saved_result(write("other", other))) << other;
}

}  // namespace
}  // namespace gpuspan::test
