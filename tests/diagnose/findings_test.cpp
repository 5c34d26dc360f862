#include "diagnose/kernels.hpp"
#include "report/trace_document.hpp"
#include "support/bench_fixture.hpp"
#include "support/simulated_job.hpp"

namespace gpuspan::test {
namespace {

using trace::GpuKind;
using trace::MemoryKind;

class Findings : public ::testing::Test {
 protected:
  static nlohmann::json report_on(const SimulatedJob& job) {
    return report::trace_document("job", job.trace).data;
  }

  static nlohmann::json finding(const SimulatedJob& job, const std::string& id) {
    const nlohmann::json all = report_on(job)["findings"];
    for (const nlohmann::json& one : all) {
      if (one["id"] == id) return one;
    }
    return nullptr;
  }

  /// `program(job, is_fixed)` is one step of ten. The finding must be worth what fixing it gives, and then be
  /// gone.
  static void expect_priced(const std::string& id, const std::function<void(SimulatedJob&, bool)>& program) {
    std::array<SimulatedJob, 2> jobs;
    for (const bool is_fixed : {false, true}) {
      SimulatedJob& job = jobs[static_cast<size_t>(is_fixed)];
      for (int step = 0; step < 10; ++step) job.region("step", [&] { program(job, is_fixed); });
      job.sync();
    }
    const auto saved_ns = static_cast<double>(jobs[0].now_ns() - jobs[1].now_ns());
    ASSERT_TRUE(finding(jobs[0], id).is_object()) << report_on(jobs[0])["findings"];
    EXPECT_NEAR(finding(jobs[0], id)["saves_ns"].get<double>(), saved_ns, 0.15 * saved_ns);
    EXPECT_TRUE(finding(jobs[1], id).is_null());
  }

  static void read_loss(SimulatedJob& job) { job.copy(GpuKind::copy_to_host, 4, 2, MemoryKind::pageable); }
};

TEST_F(Findings, LaunchBound) {
  expect_priced("launch_bound", [](SimulatedJob& job, bool is_fixed) {
    for (int i = 0; i < (is_fixed ? 1 : 50); ++i) {
      job.host(30);
      job.launch(is_fixed ? 150 : 2);
    }
    read_loss(job);
  });
}

TEST_F(Findings, NeedlessSync) {
  expect_priced("needless_sync", [](SimulatedJob& job, bool is_fixed) {
    job.launch(1000);
    if (!is_fixed) job.sync();
    job.host(800);
  });
}

TEST_F(Findings, PageableCopies) {
  expect_priced("pageable_copies", [](SimulatedJob& job, bool is_fixed) {
    job.copy(GpuKind::copy_to_device, 12'000'000, is_fixed ? 1000 : 3000,
             is_fixed ? MemoryKind::pinned : MemoryKind::pageable);
    job.launch(100);
    read_loss(job);
  });
}

TEST_F(Findings, TinyCopies) {
  expect_priced("tiny_copies", [](SimulatedJob& job, bool is_fixed) {
    for (int i = 0; i < (is_fixed ? 1 : 40); ++i)
      job.copy(GpuKind::copy_to_device, 64, 2, MemoryKind::pageable);
    job.launch(100);
  });
}

TEST_F(Findings, CopiesNotOverlapped) {
  expect_priced("copies_not_overlapped", [](SimulatedJob& job, bool is_fixed) {
    if (!is_fixed) job.copy(GpuKind::copy_to_device, 12'000'000, 1000, MemoryKind::pinned);
    job.launch(2000);
  });
}

TEST_F(Findings, AllocationInTheLoop) {
  expect_priced("allocation_in_loop", [](SimulatedJob& job, bool is_fixed) {
    job.launch(100);
    read_loss(job);
    if (!is_fixed) job.call("cudaMalloc", 900);
    job.launch(100);
  });
}

TEST_F(Findings, InputPipeline) {
  expect_priced("input_pipeline", [](SimulatedJob& job, bool is_fixed) {
    job.region("enumerate(DataLoader)#next", [&] { job.host(is_fixed ? 0 : 5000); });
    job.launch(3000);
  });
}

TEST_F(Findings, ExposedCommunication) {
  expect_priced("exposed_communication", [](SimulatedJob& job, bool is_fixed) {
    job.launch(3000);
    job.launch(1000, is_fixed ? 1 : 0, "ncclDevKernel_AllReduce");
  });
}

TEST_F(Findings, ALateRankIsTheOneThatSpendsLeastInCollectives) {
  SimulatedJob job;
  job.launch(1000);
  job.launch(4100, 0, "ncclKernel");
  job.trace.processes.resize(3, job.process());
  for (int rank = 0; rank < 3; ++rank) job.trace.processes[rank].rank = rank;
  job.trace.processes[1].gpu_operations[0].end_ns += 4'000'000;
  job.trace.processes[1].gpu_operations[1].start_ns += 4'000'000;
  const nlohmann::json report = report_on(job);
  EXPECT_EQ(report["stragglers"],
            nlohmann::json::parse(R"([{"rank": 1, "host": null, "held_up_ns": 4000000, "times_last": 1}])"));
  EXPECT_EQ(report["collectives"][0]["waiting_ns"], 8'000'000);
  EXPECT_EQ(finding(job, "late_rank")["saves_ns"], 4'000'000);
}

TEST_F(Findings, APatternThatCostsNothingIsNoFinding) {
  SimulatedJob job;
  for (int i = 0; i < 100; ++i) {
    job.launch(10'000);
    job.sync();
  }
  EXPECT_TRUE(report_on(job)["findings"].empty());
  EXPECT_EQ(report_on(job)["limit"], "gpu");
}

TEST_F(Findings, ASyncThatGuardsADownloadIsNeeded) {
  SimulatedJob job;
  for (int i = 0; i < 10; ++i) {
    job.copy(GpuKind::copy_to_host, 4, 2, MemoryKind::pinned);
    job.launch(1000);
    job.sync();
    job.host(800);
  }
  EXPECT_TRUE(finding(job, "needless_sync").is_null());
}

TEST_F(Findings, KernelsThatAlreadyOverlapACopyCannotHideMoreOfIt) {
  SimulatedJob job;
  job.copy(GpuKind::copy_to_device, 100'000'000, 10'000, MemoryKind::pinned);
  job.launch(8000, 1);
  job.sync();
  EXPECT_TRUE(finding(job, "copies_not_overlapped").is_null());
}

TEST_F(Findings, ASlowCallInEveryStepIsNotStartUp) {
  SimulatedJob job;
  for (int step = 0; step < 10; ++step) {
    job.region("ProfilerStep#" + std::to_string(step), [&] {
      job.call("cudaHostAlloc", 30'000);
      job.launch(10);
    });
  }
  EXPECT_EQ(report_on(job)["findings"][0]["id"], "allocation_in_loop");
}

TEST_F(Findings, AnIdleGapNamesTheRegionThatKeptTheHost) {
  SimulatedJob job;
  job.launch(10);
  job.region("tokenise", [&] { job.host(5000); });
  job.launch(10);
  const nlohmann::json gap = report_on(job)["idle_gaps"][0];
  EXPECT_EQ(gap["cause"], "host");
  EXPECT_EQ(gap["place"], "tokenise");
  EXPECT_EQ(gap["ns"], 4'993'000);
}

TEST(KernelNames, KeepWhatTellsKernelsApart) {
  EXPECT_EQ(
      diagnose::readable_kernel_name(
          "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, X>(int, Y)"),
      "vectorized_elementwise_kernel<CUDAFunctor_add>");
  EXPECT_EQ(diagnose::readable_kernel_name("void a::(anonymous namespace)::pool<float>(int)"), "pool");
  EXPECT_EQ(diagnose::readable_kernel_name("_Z5saxpyifPfS_"), "saxpy");
  EXPECT_EQ(diagnose::readable_kernel_name("<<<"), "<<<");
}

}  // namespace
}  // namespace gpuspan::test
