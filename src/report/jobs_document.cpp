#include <fmt/core.h>

#include "diagnose/breakdown.hpp"
#include "report/trace_document.hpp"

namespace gpuspan::report {

Document jobs_document(const std::vector<Document>& jobs) {
  Document all{.title = fmt::format("gpuspan report: {} jobs", jobs.size())};
  all.verdict.push_back(fmt::format("{} jobs. Report on one alone for its evidence and fixes.", jobs.size()));
  BarChart chart{"Share of the critical path",
                 Format::share,
                 {diagnose::part_names.begin(), diagnose::part_names.end()}};
  for (const Document& job : jobs) {
    const std::string name = job.data.at("trace");
    all.verdict.push_back(name + ": " + job.verdict.at(0));
    all.data["jobs"].push_back(job.data);
    all.data["jobs"].back().update({{"verdict", job.verdict}, {"notes", job.notes}});
    chart.bars.push_back({name});
    for (const nlohmann::json& part : job.data.at("parts"))
      chart.bars.back().values.push_back(part.at("share"));
    for (const std::string& note : job.notes) all.notes.push_back(fmt::format("{}: {}", name, note));
  }
  all.charts.emplace_back(std::move(chart));
  all.tables.push_back({"Jobs",
                        "jobs",
                        {{"time", "/wall_ns", Format::nanoseconds},
                         {"limit", "/limit"},
                         {"fixes save up to", "/all_findings_save_ns", Format::nanoseconds},
                         {"trace", "/trace"}}});
  return all;
}

}  // namespace gpuspan::report
