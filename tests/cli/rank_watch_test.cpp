#include "cli/rank_watch.hpp"

#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

class Watch : public ::testing::Test {
 protected:
  void pulse(int rank, int ticks, bool waiting) {
    watch.observe({{"event", "pulse"},
                   {"rank", rank},
                   {"ranks", 3},
                   {"host", "node" + std::to_string(rank)},
                   {"pid", 100 + rank},
                   {"ticks", ticks},
                   {"waiting", waiting}});
  }

  /// Each rank's letter says what it does for 20 s: works, waits, spins with no progress, or is gone.
  std::string hang_after(std::string_view behaviours) {
    for (int second = 0; second < 20 && !watch.find_hang(); ++second) {
      for (int rank = 0; rank < 3; ++rank) {
        const char does = behaviours[rank];
        if (does != '-' && (does != 'g' || second == 0))
          pulse(rank, does == 'w' ? second : 0, does == '.' || does == 'g');
      }
      watch.pass_time(1);
    }
    return text(watch.find_hang());
  }

  static std::string text(const std::optional<Error>& error) { return error ? error->what() : "nothing"; }

  cli::RankWatch watch{3, 10, true};
};

TEST_F(Watch, WaitingForARankThatWorksIsNoHang) { EXPECT_EQ(hang_after(".w."), "nothing"); }
TEST_F(Watch, AQueuedJobIsNoHang) { EXPECT_EQ(hang_after("---"), "nothing"); }
TEST_F(Watch, TheRankThatSpinsIsBlamedAndNotThoseThatWait) {
  EXPECT_THAT(hang_after("..s"), HasSubstr("rank 2 on node2 hangs"));
}
TEST_F(Watch, ASilentRankIsBlamedEvenIfItWasWaiting) {
  EXPECT_THAT(hang_after(".g."), HasSubstr("rank 1 on node1 has hung or died"));
}
TEST_F(Watch, ARankThatNeverStartsIsNamed) {
  EXPECT_THAT(hang_after("..-"), HasSubstr("rank 2 has not started"));
}
TEST_F(Watch, WhenAllWaitTheNetworkIsSuspect) {
  EXPECT_THAT(hang_after("..."), HasSubstr("check the network"));
}

TEST_F(Watch, TheRankThatLeftNoWordDiedAndTheOthersOnlyNoticed) {
  hang_after("www");
  watch.observe({{"event", "signal"}, {"rank", 0}, {"signal", SIGTERM}});
  watch.observe({{"event", "failed"}, {"rank", 2}, {"status", 1}, {"message", "MPI failed: reset by peer"}});
  EXPECT_THAT(text(watch.find_culprit("")), HasSubstr("rank 1 on node1 died"));
}

TEST_F(Watch, WhereAllAreKilledOutrightTheLauncherSaysWhichWasFirst) {
  hang_after("www");
  EXPECT_EQ(text(watch.find_culprit("")), "nothing");
  EXPECT_THAT(
      text(watch.find_culprit("srun: error: node1: task 1: Killed\nsrun: error: node0: task 0: Killed")),
      HasSubstr("rank 1 on node1 died"));
  EXPECT_THAT(text(watch.find_culprit("=   PID 102 RUNNING AT node2")), HasSubstr("rank 2 on node2 died"));
}

}  // namespace
}  // namespace gpuspan::test
