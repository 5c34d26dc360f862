#include "comparison.hpp"

#include <cstdio>

#include "base/clock.hpp"
#include "base/statistics.hpp"
#include "base/units.hpp"

namespace gpuspan::benchmark {

nlohmann::json bench(const Words& arguments) {
  const test::Finished finished =
      test::run(Words{test::installed("bin/gpuspan"), "bench", "--json", "-"} + arguments);
  if (finished.status != 0)
    throw std::runtime_error("gpuspan bench failed: " + finished.error + finished.out);
  nlohmann::json run = nlohmann::json::parse(finished.out)["runs"][0];
  run["peak_memory_bytes"] = finished.peak_memory_bytes;
  return run;
}

double seconds_of(const std::function<void()>& work) {
  const int64_t start_ns = now_ns();
  work();
  return seconds_since(start_ns);
}

double median_seconds(const std::function<void()>& work) {
  work();
  return median({seconds_of(work), seconds_of(work), seconds_of(work)});
}

Scoreboard::Scoreboard() {
  std::puts("| work | gpuspan | against | ratio | target |\n|---|---|---|---|---|");
}

void Scoreboard::compare(const std::string& title, double work, const std::string& unit,
                         const std::function<double()>& ours, const std::string& peer,
                         const std::function<double()>& theirs, double target) {
  std::vector<double> our_seconds;
  std::vector<double> their_seconds;
  for (int round = 0; round < 3; ++round) {
    our_seconds.push_back(ours());
    their_seconds.push_back(theirs());
  }
  const auto shown = [&](double seconds) {
    return unit.empty() ? format_seconds(seconds) : format_rate(work / seconds, unit);
  };
  const double ratio = median(their_seconds) / median(our_seconds);
  add(title, shown(median(our_seconds)), peer + ", " + shown(median(their_seconds)), ratio,
      target > 0 ? fmt::format("{}", target) : "", ratio >= target);
}

void Scoreboard::add(const std::string& title, const std::string& ours, const std::string& against,
                     double ratio, const std::string& target, bool is_met) {
  fmt::print("| {} | {} | {} | {:.2f} | {}{} |\n", title, ours, against, ratio, target,
             is_met ? "" : " MISSED");
  std::fflush(stdout);
  all_met_ = all_met_ && is_met;
}

}  // namespace gpuspan::benchmark
