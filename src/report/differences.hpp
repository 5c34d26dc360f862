#pragma once

// What the comparisons of benchmarks and of traces share.

#include "diagnose/change.hpp"
#include "report/comparison.hpp"

namespace gpuspan::report {

struct Differences {
  Document document;
  std::vector<diagnose::Change> changes;  ///< Those that a threshold applies to.
  size_t lost_runs = 0;                   ///< That A verified, and B did not.
};

// Both throw nlohmann::json::exception for a result that lacks a key, or has one of another type.
Differences bench_differences(const NamedResult& a, const NamedResult& b);
Differences trace_differences(const NamedResult& a, const NamedResult& b);

/// Throws gpuspan::Error unless there are times, and all are positive.
std::vector<double> checked_times(std::vector<double> times, const NamedResult& source);

/// Sets a row's `change`, `noise` and `outcome`.
void add_change(nlohmann::json& row, const diagnose::Change& change);

/// Continues a sentence about B: "takes 12.0% longer (noise 1.5%)".
std::string describe(const diagnose::Change& change);

}  // namespace gpuspan::report
