#include "diagnose/bottleneck.hpp"
#include "support/bench_fixture.hpp"
#include "support/made_trace.hpp"

namespace gpuspan::test {
namespace {

using ::testing::ElementsAre;
using trace::TransferKind;

// The order of a split is compute, copies, waiting, network, host.

TEST(TimeSplit, AReceiveWaitsUntilTheSendAndIsNetworkAfter) {
  MadeTrace trace(2, 100);
  trace.call(0, 70, 75, TransferKind::send, 1);
  trace.call(1, 10, 90, TransferKind::receive, 0);
  const diagnose::TimeSplit split = diagnose::split_time(trace, "work");
  EXPECT_THAT(split.ns, ElementsAre(95 + 20, 0, 60, 5 + 20, 0));
  EXPECT_EQ(diagnose::find_bottleneck(trace, split).explanation,
            "is held back by waiting (30% of the time), mostly for rank 0 on host");
}

TEST(TimeSplit, ABufferedSendDoesNotWaitButALargeOneDoes) {
  MadeTrace trace(2, 100);
  trace.call(0, 0, 5, TransferKind::send, 1);
  trace.call(0, 10, 60, TransferKind::send, 1);
  trace.call(1, 40, 41, TransferKind::receive, 0);
  trace.call(1, 50, 60, TransferKind::receive, 0);
  EXPECT_THAT(diagnose::split_time(trace, "work").waited_for_ns, ElementsAre(0, 40));
}

TEST(TimeSplit, ABarrierWaitsForTheLastAndABroadcastForItsRoot) {
  MadeTrace trace(3, 100);
  for (const int rank : {0, 1, 2}) {
    trace.call(rank, rank == 2 ? 30 : 10, 32, TransferKind::all_to_all, -1, 0);
    trace.call(rank,
               rank == 0   ? 40
               : rank == 1 ? 50
                           : 90,
               rank == 2 ? 91 : 55, TransferKind::from_root, 1, 1);
  }
  EXPECT_THAT(diagnose::split_time(trace, "work").waited_for_ns, ElementsAre(0, 10, 40));
}

TEST(TimeSplit, NoRankIsLateWithinTheClockError) {
  MadeTrace trace(2, 100);
  trace.processes[1].host = "other";
  trace.processes[1].clock_error_ns = 25;
  trace.call(0, 10, 90, TransferKind::all_to_all);
  trace.call(1, 30, 90, TransferKind::all_to_all);
  const diagnose::TimeSplit split = diagnose::split_time(trace, "work");
  EXPECT_THAT(split.ns, ElementsAre(60, 0, 0, 140, 0));
  EXPECT_THAT(diagnose::find_bottleneck(trace, split).explanation, HasSubstr("the network (70%"));
}

TEST(TimeSplit, WhatAKernelHidesCostsNothing) {
  MadeTrace trace(1, 100);
  trace.processes[0].gpu_operations = {
      {.start_ns = 20, .end_ns = 50},
      {.start_ns = -10, .end_ns = 40, .kind = trace::GpuKind::copy_to_device},
      {.start_ns = 60, .end_ns = 80, .kind = trace::GpuKind::copy_to_host}};
  trace.call(0, 30, 55, TransferKind::all_to_all);
  const diagnose::TimeSplit split = diagnose::split_time(trace, "work");
  EXPECT_THAT(split.ns, ElementsAre(30, 40, 0, 5, 25));
  EXPECT_EQ(diagnose::find_bottleneck(trace, split).activity, diagnose::Activity::copies);
}

TEST(TimeSplit, PollingBesideAComputingThreadIsCompute) {
  MadeTrace trace(1, 100);
  trace.call(0, 10, 90, TransferKind::all_to_all);
  trace.processes[0].events.push_back({.start_ns = 0, .end_ns = 80, .name = 1, .thread = 2});
  EXPECT_THAT(diagnose::split_time(trace, "work").ns, ElementsAre(90, 0, 0, 10, 0));
}

}  // namespace
}  // namespace gpuspan::test
