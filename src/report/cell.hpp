#pragma once

#include "report/document.hpp"

namespace gpuspan::report {

struct Cell {
  std::string text;
  bool is_number = false;
};

Cell format_cell(const nlohmann::json& row, const Column& column);

/// A figure that has no row, so a rate has no unit.
std::string format_number(double value, Format format);

}  // namespace gpuspan::report
