#pragma once

#include <optional>

#include "base/error.hpp"
#include "report/document.hpp"

namespace gpuspan::report {

/// What `bench --json` or `report --json` writes, under the name that the user knows it by.
struct NamedResult {
  std::string name;
  nlohmann::json data;
};

struct Comparison {
  Document document;
  ExitStatus status = ExitStatus::done;
};

/// `threshold` is the share by which B may be slower. Throws gpuspan::Error if nothing can be compared.
Comparison compare_results(const NamedResult& a, const NamedResult& b, std::optional<double> threshold);

}  // namespace gpuspan::report
