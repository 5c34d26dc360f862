// Jobs that are interrupted, or whose ranks are killed or stopped while they run.

#include <fstream>
#include <sstream>
#include <thread>

#include "base/host.hpp"
#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

class Faults : public WithFiles {
 protected:
  /// Starts a job whose first workload is quick and whose second is not, and returns when that has begun.
  void start(const Words& launcher, const Words& options) {
    job = std::make_unique<Process>(
        launcher + bench_command(Words{"adfa", "nw", "--size", "2000", "--repetitions", "50", "--threads",
                                       "1", "--device", "cpu", "--json", path("out.json")} +
                                 options));
    ASSERT_TRUE(eventually([&] { return std::filesystem::exists(path("out.json")); }));
    find_ranks(job->pid());
    ASSERT_EQ(ranks.size(), 2);
  }

  void expect_results_so_far_and_no_rank_left() {
    const nlohmann::json runs = nlohmann::json::parse(read_file(path("out.json")))["runs"];
    ASSERT_EQ(runs.size(), 1);
    EXPECT_EQ(runs[0]["verified"], true);
    for (const auto& [rank, pid] : ranks) {
      const std::string stat = "/proc/" + std::to_string(pid) + "/stat";
      EXPECT_TRUE(eventually([&] {
        return read_file(stat).empty() || read_file(stat).find(") Z ") != std::string::npos;
      })) << rank;
    }
  }

  void expect_blame(const std::string& what) {
    const Finished finished = job->wait();
    EXPECT_NE(finished.status, 0);
    EXPECT_THAT(finished.error, HasSubstr("gpuspan: rank 1 on " + host_name() + " " + what));
    EXPECT_EQ(nlohmann::json::parse(read_file(path("out.json")))["failures"].size(), 1);
    expect_results_so_far_and_no_rank_left();
  }

  std::unique_ptr<Process> job;
  std::map<int, pid_t> ranks;

 private:
  static bool eventually(const std::function<bool()>& holds) {
    for (int i = 0; i < 6000 && !holds(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return holds();
  }

  /// Among the descendants of the job that this test started.
  void find_ranks(pid_t parent) {
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
      if (read_file(entry.path() / "status").find("\nPPid:\t" + std::to_string(parent) + "\n") ==
          std::string::npos)
        continue;
      const pid_t child = std::stoi(entry.path().filename());
      find_ranks(child);
      if (read_file(entry.path() / "comm") != "gpuspan-suite\n") continue;
      std::istringstream environment(read_file(entry.path() / "environ"));
      for (std::string variable; std::getline(environment, variable, '\0');) {
        if (variable.starts_with("PMIX_RANK=") || variable.starts_with("PMI_RANK="))
          ranks[variable.back() - '0'] = child;
      }
    }
  }
};

TEST_F(Faults, CtrlCKeepsAndShowsTheResultsSoFar) {
  ASSERT_NO_FATAL_FAILURE(start({}, {"--ranks", "2"}));
  kill(job->pid(), SIGINT);
  const Finished finished = job->wait();
  EXPECT_EQ(finished.status, 128 + SIGINT);
  EXPECT_THAT(finished.out, ::testing::AllOf(HasSubstr("Interrupted"), HasSubstr("DFA compression")));
  expect_results_so_far_and_no_rank_left();
}

TEST_F(Faults, KillingTheCommandLeavesNoRank) {
  ASSERT_NO_FATAL_FAILURE(start({"env", "TMPDIR=" + path("")}, {"--ranks", "2"}));
  kill(job->pid(), SIGKILL);
  job->wait();
  expect_results_so_far_and_no_rank_left();
}

TEST_F(Faults, AKilledRankIsNamed) {
  ASSERT_NO_FATAL_FAILURE(start({}, {"--ranks", "2"}));
  kill(ranks[1], SIGKILL);
  expect_blame("died");
}

TEST_F(Faults, ACrashedRankIsNamedWithItsSignal) {
  ASSERT_NO_FATAL_FAILURE(start({}, {"--ranks", "2"}));
  kill(ranks[1], SIGBUS);
  expect_blame("died of signal 7");
}

TEST_F(Faults, AStoppedRankIsNamed) {
  ASSERT_NO_FATAL_FAILURE(start({}, {"--ranks", "2", "--timeout", "3s"}));
  kill(ranks[1], SIGSTOP);
  expect_blame("has hung");
}

TEST_F(Faults, AKilledRankIsNamedUnderSomeoneElsesLauncher) {
  ASSERT_NO_FATAL_FAILURE(start(mpirun(2), {}));
  kill(ranks[1], SIGKILL);
  expect_blame("died");
}

TEST_F(Faults, AStoppedRankIsNamedUnderSomeoneElsesLauncher) {
  ASSERT_NO_FATAL_FAILURE(start(mpirun(2), {"--timeout", "3s"}));
  kill(ranks[1], SIGSTOP);
  expect_blame("has hung");
}

}  // namespace
}  // namespace gpuspan::test
