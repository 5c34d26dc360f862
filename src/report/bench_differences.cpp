#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "report/differences.hpp"

namespace gpuspan::report {
namespace {

using nlohmann::json;

/// These follow from the machine and not from the problem. A change in one may be the very cause looked for.
constexpr std::array machine_settings{"blas_kernels", "simd_bits"};

/// Runs are compared where this is equal.
json identity(const json& run) {
  json settings = run.value("settings", json::object());
  for (const char* key : machine_settings) settings.erase(key);
  return {{"workload", run.at("workload")},
          {"device", run.at("device")},
          {"ranks", run.at("ranks")},
          {"threads", run.at("threads")},
          {"settings", settings}};
}

std::string label(const json& run) {
  return fmt::format("{} on {}", run.at("workload").get<std::string>(), counted(run.at("ranks"), "rank"));
}

std::string full_label(const json& run) {
  std::string text = fmt::format("{} ({}, {}", label(run), run.at("device").get<std::string>(),
                                 counted(run.at("threads"), "thread"));
  const json settings = identity(run).at("settings");
  for (const auto& [key, value] : settings.items())
    text += fmt::format(", {} {}", key, value.is_string() ? value.get<std::string>() : value.dump());
  return text + ")";
}

bool is_verified(const json& run) { return run.at("verified").get<bool>(); }

const json* find_twin(const json& run, const NamedResult& other) {
  const auto& runs = other.data.at("runs").get_ref<const json::array_t&>();
  const auto twin = std::ranges::find(runs, identity(run), identity);
  return twin == runs.end() ? nullptr : &*twin;
}

/// A failure has 0 ranks where the launcher chose the count.
std::optional<std::string> find_failure(const json& run, const NamedResult& other) {
  for (const json& failure : other.data.value("failures", json::array())) {
    if (failure.at("workload") == run.at("workload") &&
        (failure.at("ranks") == run.at("ranks") || failure.at("ranks") == 0))
      return failure.at("message").get<std::string>();
  }
  return std::nullopt;
}

/// Seconds for each unit of work, so that sizes may differ.
std::vector<double> costs(const json& run, const NamedResult& source) {
  const double seconds = run.at("seconds");
  const double work = seconds * run.at("rate").get<double>();
  std::vector<double> times = run.value("repetitions", std::vector{seconds});
  for (double& time : times) time /= work;
  return checked_times(std::move(times), source);
}

class BenchComparer {
 public:
  BenchComparer(const NamedResult& a, const NamedResult& b) : a_(a), b_(b) {}

  Differences compare() && {
    for (const json& run : a_.data.at("runs")) add_pair(run, find_twin(run, b_));
    for (const json& run : b_.data.at("runs")) {
      if (find_twin(run, a_) == nullptr) add_row(run, nullptr, &run)["outcome"] = "new";
    }
    if (found_.changes.empty() && !has_failed_run_) {
      fail(ExitStatus::bad_input, "no verified run is in both: {} has {}, and {} has {}", a_.name,
           summary(a_), b_.name, summary(b_));
    }
    Document& document = found_.document;
    if (document.verdict.empty()) {
      document.verdict.push_back(
          fmt::format("No change beyond noise in {}.", counted(found_.changes.size(), "run")));
    }
    document.data["runs"] = rows_;
    document.tables = {{"Speed (measured, median repetition)",
                        "runs",
                        {{"workload", "/workload"},
                         {"device", "/device"},
                         {"ranks", "/ranks"},
                         {"threads", "/threads"},
                         {"A", "/a_rate", Format::rate},
                         {"B", "/b_rate", Format::rate},
                         {"time change", "/change", Format::spread},
                         {"noise", "/noise", Format::spread},
                         {"outcome", "/outcome"}}}};
    if (!chart_.bars.empty()) document.charts = {chart_};
    return std::move(found_);
  }

 private:
  static std::string summary(const NamedResult& result) {
    const json& runs = result.data.at("runs");
    if (runs.empty()) return "no runs";
    return full_label(runs.front()) + (runs.size() > 1 ? fmt::format(" and {} more", runs.size() - 1) : "");
  }

  json& add_row(const json& run, const json* a_run, const json* b_run) {
    const auto rate = [](const json* side) {
      return side != nullptr && is_verified(*side) ? json(side->at("rate").get<double>()) : json();
    };
    json& row = rows_.emplace_back(identity(run));
    row.update({{"unit", run.at("unit").get<std::string>()},
                {"a_rate", rate(a_run)},
                {"b_rate", rate(b_run)},
                {"change", nullptr},
                {"noise", nullptr}});
    return row;
  }

  void add_pair(const json& a_run, const json* b_run) {
    json& row = add_row(a_run, &a_run, b_run);
    if (!is_verified(a_run)) {
      row["outcome"] = "wrong in A";
    } else if (b_run == nullptr || !is_verified(*b_run)) {
      add_loss(row, a_run, b_run);
    } else {
      add_speeds(row, a_run, *b_run);
      note_other_conditions(a_run, *b_run);
    }
  }

  void add_loss(json& row, const json& a_run, const json* b_run) {
    const std::optional<std::string> failure =
        b_run == nullptr ? find_failure(a_run, b_) : "it gave a wrong answer";
    ++found_.lost_runs;
    has_failed_run_ = has_failed_run_ || failure;
    row["outcome"] = failure ? "failed" : "missing";
    found_.document.verdict.push_back(failure ? fmt::format("{} failed in B: {}.", label(a_run), *failure)
                                              : full_label(a_run) + " is missing from B.");
  }

  void add_speeds(json& row, const json& a_run, const json& b_run) {
    const diagnose::Change change = diagnose::measure_change(costs(a_run, a_), costs(b_run, b_));
    found_.changes.push_back(change);
    add_change(row, change);
    if (change.outcome() != "same") {
      found_.document.verdict.push_back(fmt::format("In B, {} {}.", label(a_run), describe(change)));
      note("Noise is the scatter within each run. Two runs of the same code can differ by more.");
    }
    if (!change.noise) note("With fewer than three repetitions, a run's noise is unknown.");
    chart_.bars.push_back({label(a_run) + ", A", {1, 0}});
    chart_.bars.push_back({label(a_run) + ", B", {0, 1 + change.share}});
  }

  void note_other_conditions(const json& a_run, const json& b_run) {
    const auto note_if_differs = [&](const std::string& pointer, std::string_view what,
                                     std::string_view remark) {
      const json a_value = a_run.value(json::json_pointer(pointer), json());
      const json b_value = b_run.value(json::json_pointer(pointer), json());
      if (a_value != b_value) {
        note(fmt::format("{}: {} is {} in A and {} in B{}.", a_run.at("workload").get<std::string>(), what,
                         a_value.dump(), b_value.dump(), remark));
      }
      return a_value != b_value;
    };
    constexpr std::string_view by_rate = ", so rates are compared, though a rate depends on the problem too";
    if (!note_if_differs("/size", "the size", by_rate)) note_if_differs("/problem", "the problem", by_rate);
    note_if_differs("/hardware", "the hardware", "");
    for (const std::string key : machine_settings) note_if_differs("/settings/" + key, key, "");
  }

  void note(const std::string& text) {
    if (std::ranges::count(found_.document.notes, text) == 0) found_.document.notes.push_back(text);
  }

  const NamedResult& a_;
  const NamedResult& b_;
  Differences found_;
  json rows_ = json::array();
  BarChart chart_{"Time for the same work, as a share of A's (measured)", Format::share, {"A", "B"}};
  bool has_failed_run_ = false;
};

}  // namespace

Differences bench_differences(const NamedResult& a, const NamedResult& b) {
  return BenchComparer(a, b).compare();
}

}  // namespace gpuspan::report
