// Jobs that span hosts.

#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

using Hosts = WithFiles;

TEST_F(Hosts, UnderMpirunOneRankPrintsOneResult) {
  BenchRun result{run(
      mpirun(3) + bench_command({"--size", "40", "--device", "cpu", "--repetitions", "1", "--json", "-"}))};
  result.document = nlohmann::json::parse(result.out);
  ASSERT_TRUE(verified(result, 3));
  EXPECT_EQ(result.runs()[0]["ranks"], 3);
  EXPECT_TRUE(result.runs()[0]["time_split"].is_object());
}

TEST_F(Hosts, SkewedClocksAreAlignedBeforeTheTimeIsSplit) {
  const BenchRun run = bench_cpu({"adfa", "--input", write("in.re", "a.{12}"), "--ranks", "2"},
                                 preload({"libtest_other_host.so"}));
  ASSERT_TRUE(verified(run, 1));
  EXPECT_EQ(run.runs()[0]["hosts"], 2);
  EXPECT_GT(run.runs()[0]["clock_error_ns"], 0);
  EXPECT_LT(run.runs()[0]["clock_error_ns"], 100'000'000);
}

// Two hosts in network namespaces of this test's own, joined by a link of 40 Mbit/s.
TEST_F(Hosts, ASlowNetworkHoldsBackTheProductAndNotAllPairs) {
  const std::string agent = write("agent", R"script(#!/bin/sh
shift
exec ip netns exec far unshare --uts sh -c "hostname far; $*"
)script");
  std::filesystem::permissions(agent, std::filesystem::perms::owner_all);
  const std::string network = R"script(set -e
mount -t tmpfs none /run
hostname near
ip netns add far
ip link add near0 type veth peer name far0 netns far
ip addr add 10.77.0.1/24 dev near0; ip link set near0 up; ip link set lo up
ip -n far addr add 10.77.0.2/24 dev far0; ip -n far link set far0 up; ip -n far link set lo up
tc qdisc add dev near0 root tbf rate 40mbit burst 32kb latency 50ms
tc -n far qdisc add dev far0 root tbf rate 40mbit burst 32kb latency 50ms
exec "$@"
)script";
  const Words isolated{"unshare", "--net", "--mount", "--uts", "sh", "-c", network, "sh"};
  if (const Finished trial = run(isolated + Words{"true"}); trial.status != 0)
    GTEST_SKIP() << "no namespaces: " << trial.error;
  if (run({"mpirun", "--version"}).out.find("(Open MPI) 4") == std::string::npos)
    GTEST_SKIP() << "this needs Open MPI 4";

  const std::string launcher = "mpirun -H 10.77.0.1,10.77.0.2 --mca plm_rsh_agent " + agent +
                               " --mca pml ob1 --mca btl self,tcp --mca rtc ^hwloc"
                               " --mca btl_tcp_if_include 10.77.0.0/24 --mca oob_tcp_if_include 10.77.0.0/24";
  BenchRun result{run(isolated + bench_command({"mm", "nw", "--size", is_sanitized ? "200" : "400",
                                                "--device", "cpu", "--threads", "1", "--repetitions", "1",
                                                "--launcher", launcher, "--json", "-"}))};
  result.document = nlohmann::json::parse(result.out);
  ASSERT_TRUE(verified(result, 2));
  EXPECT_EQ(result.runs()[0]["hosts"], 2);
  EXPECT_EQ(result.runs()[0]["bottleneck"], "network") << result.out;
  EXPECT_NE(result.runs()[1]["bottleneck"], "network") << result.out;
}

}  // namespace
}  // namespace gpuspan::test
