#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>

#include "support/process.hpp"

namespace gpuspan::benchmark {

using test::Words;
using test::operator+;  // NOLINT(misc-unused-using-decls)

/// The first run of `gpuspan bench ARGUMENTS`, with its `peak_memory_bytes`. Throws unless it was verified.
nlohmann::json bench(const Words& arguments);

double seconds_of(const std::function<void()>& work);

/// The median of a few repetitions, after one to warm up.
double median_seconds(const std::function<void()>& work);

/// A Markdown table on standard output, of figures beside their targets.
class Scoreboard {
 public:
  Scoreboard();

  /// Times gpuspan and its peer in turn, three times, and sets the median ratio of their speeds against
  /// `target`, if that is not 0. Each function returns seconds for the same `work`.
  void compare(const std::string& title, double work, const std::string& unit,
               const std::function<double()>& ours, const std::string& peer,
               const std::function<double()>& theirs, double target = 0);

  void add(const std::string& title, const std::string& ours, const std::string& against, double ratio,
           const std::string& target, bool is_met);

  /// 1 if a target was missed.
  [[nodiscard]] int exit_status() const { return all_met_ ? 0 : 1; }

 private:
  bool all_met_ = true;
};

}  // namespace gpuspan::benchmark
