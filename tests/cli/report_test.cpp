#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

class ReportCommand : public WithFiles {
 protected:
  static Finished report(const Words& arguments) {
    return run(Words{installed("bin/gpuspan"), "report"} + arguments);
  }

  static nlohmann::json json_of(const std::string& trace) {
    const Finished finished = report({trace, "--json", "-"});
    EXPECT_EQ(finished.status, 0) << finished.error;
    return nlohmann::json::parse(finished.out);
  }

  static int64_t sum_of(const nlohmann::json& breakdown) {
    int64_t sum = 0;
    for (const nlohmann::json& part : breakdown) sum += part.get<int64_t>();
    return sum;
  }
};

TEST_F(ReportCommand, ExplainsAnMpiProgramWithNoGpu) {
  const nlohmann::json document = json_of(GPUSPAN_FIXTURES "/trace_v1");
  EXPECT_EQ(sum_of(document["breakdown"]), document["wall_ns"]);
  EXPECT_EQ(document["stragglers"][0]["rank"], 0);
  EXPECT_GT(document["stragglers"][0]["held_up_ns"], 290'000'000);
}

TEST_F(ReportCommand, SetsSeveralJobsSideBySide) {
  const Finished finished = report(
      {GPUSPAN_FIXTURES "/trace_v1", GPUSPAN_FIXTURES "/trace_v1/rank-0.gpuspan", "--json", path("out")});
  EXPECT_THAT(finished.out, HasSubstr("2 jobs"));
  EXPECT_EQ(nlohmann::json::parse(read_file(path("out")))["jobs"].size(), 2);
}

TEST_F(ReportCommand, RefusesWhatIsNoTraceAndNeverOverwritesItsInput) {
  const std::string file = write("notes.txt", "some notes");
  EXPECT_EQ(report({file}).status, 2);
  EXPECT_EQ(report({file}).out, "");
  EXPECT_THAT(report({file, "--html", file}).error, HasSubstr("overwritten"));
  EXPECT_EQ(read_file(file), "some notes");
}

class ReportOnCorpus : public ReportCommand {
 protected:
  void SetUp() override {
    if (corpus_file("").empty()) GTEST_SKIP() << "GPUSPAN_CORPUS is not set";
  }

  static nlohmann::json of(const std::string& name) { return json_of(corpus_file("traces/" + name)); }

  static nlohmann::json finding(const nlohmann::json& document, const std::string& id) {
    for (const nlohmann::json& one : document["findings"]) {
      if (one["id"] == id) return one;
    }
    return {{"saves_ns", 0}};
  }
};

TEST_F(ReportOnCorpus, EveryTraceReplaysToItsRecordedTimeAndAddsUp) {
  int traces = 0;
  for (const auto& entry : std::filesystem::directory_iterator(corpus_file("traces"))) {
    const std::string name = entry.path().filename();
    if ((!name.starts_with("kineto") && !name.starts_with("nsys")) ||
        name.find("no_cuda") != std::string::npos)
      continue;
    const nlohmann::json document = of(name);
    EXPECT_EQ(document["replay"]["replayed_ns"], document["wall_ns"]) << name;
    EXPECT_EQ(sum_of(document["breakdown"]), document["wall_ns"]) << name;
    if (!document["steps"].is_null()) {
      EXPECT_EQ(sum_of(document["steps"]["breakdown"]), document["steps"]["median_ns"]) << name;
    }
    ++traces;
  }
  EXPECT_EQ(traces, 15);
}

TEST_F(ReportOnCorpus, Rank7IsTheDlrmStragglerWithOrWithoutTheFirstCollective) {
  const nlohmann::json document = of("kineto_v100_dlrm_8_ranks");
  const nlohmann::json& first = document["collectives"][0];
  EXPECT_EQ(document["stragglers"][0]["rank"], 7);
  EXPECT_EQ(first["last_rank"], 7);
  EXPECT_GT(document["stragglers"][0]["held_up_ns"].get<int64_t>() - first["held_up_ns"].get<int64_t>(),
            document["stragglers"].size() > 1 ? document["stragglers"][1]["held_up_ns"].get<int64_t>() : 0);
}

TEST_F(ReportOnCorpus, TheVllmGraphIsGpuBound) {
  EXPECT_EQ(of("kineto_rocm_vllm_decode_graph.json.gz")["limit"], "gpu");
}

TEST_F(ReportOnCorpus, AlexNetIsStartUp) {
  EXPECT_EQ(of("kineto_a100_alexnet_sync_events.json.gz")["limit"], "start_up");
}

TEST_F(ReportOnCorpus, SaxpyIsHostBoundAndCopiesPageableMemory) {
  const nlohmann::json document = of("nsys_2022_a100_saxpy_copy_bound.sqlite.gz");
  for (const nlohmann::json& part : document["breakdown"]) EXPECT_LE(part, document["breakdown"]["host"]);
  EXPECT_GT(finding(document, "pageable_copies")["saves_ns"], 0);
}

TEST_F(ReportOnCorpus, CloverLeafsSyncsAreWorthNoMoreThanItsIdleTime) {
  const nlohmann::json document = of("nsys_2024_a100_cloverleaf_sync_every_kernel.sqlite.gz");
  const int64_t idle_ns =
      document["totals"]["span_ns"].get<int64_t>() - document["totals"]["busy_ns"].get<int64_t>();
  EXPECT_THAT(finding(document, "needless_sync")["saves_ns"].get<int64_t>(),
              ::testing::AllOf(::testing::Gt(0), ::testing::Le(idle_ns)));
}

TEST_F(ReportOnCorpus, FixingResNetsInputGivesTheStepOfTheRunWithWorkers) {
  const nlohmann::json document = of("kineto_2021_v100_resnet50_loader_0_workers.json.gz");
  EXPECT_EQ(document["limit"], "input_pipeline");
  EXPECT_NEAR(finding(document, "input_pipeline")["step_ns_after"].get<double>(), 126.5e6, 0.12 * 126.5e6);
  EXPECT_EQ(finding(of("kineto_2021_v100_resnet50_loader_4_workers.json.gz"), "input_pipeline")["saves_ns"] <
                20'000'000,
            true);
}

}  // namespace
}  // namespace gpuspan::test
