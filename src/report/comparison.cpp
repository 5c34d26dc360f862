#include "report/comparison.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "report/differences.hpp"

namespace gpuspan::report {
namespace {

using nlohmann::json;

std::string_view kind_of(const NamedResult& result) {
  if (result.data.value("schema", json(1)) != 1)
    fail(ExitStatus::bad_input, "{}: its schema is not one that this gpuspan knows", result.name);
  if (result.data.contains("runs")) return "bench";
  if (result.data.contains("wall_ns")) return "trace";
  fail(ExitStatus::bad_input, "{}: not the result of `bench`, or of `report` on one trace", result.name);
}

/// Notes say what limits the trust in a result, so they limit the comparison too.
void pass_on_notes(const NamedResult& a, const NamedResult& b, std::vector<std::string>& notes) {
  const std::vector<std::string> a_notes = a.data.value("notes", json::array());
  const std::vector<std::string> b_notes = b.data.value("notes", json::array());
  for (const std::string& note : a_notes)
    notes.push_back((std::ranges::count(b_notes, note) > 0 ? "A and B: " : "A: ") + note);
  for (const std::string& note : b_notes) {
    if (std::ranges::count(a_notes, note) == 0) notes.push_back("B: " + note);
  }
}

Differences find_differences(const NamedResult& a, const NamedResult& b) {
  const std::string_view kind = kind_of(a);
  if (kind != kind_of(b)) {
    fail(ExitStatus::bad_input, "{} is a bench result and {} is a trace; compare two of one kind",
         (kind == "bench" ? a : b).name, (kind == "bench" ? b : a).name);
  }
  try {
    Differences differences = kind == "bench" ? bench_differences(a, b) : trace_differences(a, b);
    differences.document.data["kind"] = kind;
    pass_on_notes(a, b, differences.document.notes);
    return differences;
  } catch (const json::exception& error) {
    fail(ExitStatus::bad_input, "{} or {} is not as gpuspan writes it: {}", a.name, b.name, error.what());
  }
}

std::string judge_speed(const std::vector<diagnose::Change>& changes, double threshold, bool is_too_slow) {
  if (is_too_slow) return fmt::format("FAILED: B is more than {:g}% slower than A.", 100 * threshold);
  if (std::ranges::none_of(changes, [&](const diagnose::Change& change) { return change.share > threshold; }))
    return fmt::format("Passed: B is not more than {:g}% slower than A.", 100 * threshold);
  return fmt::format(
      "Passed, but only because the noise is too large to show that B is more than {:g}% slower. Measure for "
      "longer.",
      100 * threshold);
}

}  // namespace

Comparison compare_results(const NamedResult& a, const NamedResult& b, std::optional<double> threshold) {
  auto [document, changes, lost_runs] = find_differences(a, b);
  const bool is_too_slow = threshold && std::ranges::any_of(changes, [&](const diagnose::Change& change) {
                             return change.is_slower_by_over(*threshold);
                           });
  const bool passed = !is_too_slow && lost_runs == 0;

  std::vector<std::string> headlines;
  if (lost_runs > 0) {
    headlines.push_back(
        fmt::format("FAILED: B has no right answer for {} that A verified.", counted(lost_runs, "run")));
  }
  if (threshold && (is_too_slow || passed))
    headlines.push_back(judge_speed(changes, *threshold, is_too_slow));
  document.verdict.insert(document.verdict.begin(), headlines.begin(), headlines.end());
  document.verdict.push_back(fmt::format("A is {}, and B is {}.", a.name, b.name));
  document.title = fmt::format("{} against {}", b.name, a.name);
  document.data.update({{"a", a.name},
                        {"b", b.name},
                        {"fail_above", threshold ? json(*threshold) : json()},
                        {"passed", passed}});
  return {std::move(document), passed ? ExitStatus::done : ExitStatus::check_failed};
}

}  // namespace gpuspan::report
