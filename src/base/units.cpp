#include "base/units.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <utility>

#include "base/error.hpp"

namespace gpuspan {
namespace {

std::string scaled(double value, double step, std::initializer_list<std::string_view> prefixes,
                   std::string_view unit) {
  const auto* prefix = prefixes.begin();
  for (; value >= 999.5 && prefix + 1 != prefixes.end(); ++prefix) value /= step;
  const int decimals = static_cast<int>(value < 9.995) + static_cast<int>(value < 99.95);
  return fmt::format("{:.{}f} {}{}", value, decimals, *prefix, unit);
}

}  // namespace

std::string format_rate(double value, std::string_view unit) {
  return scaled(value, 1000, {"", "k", "M", "G", "T", "P", "E"}, unit);
}

std::string format_seconds(double seconds) { return scaled(seconds * 1e9, 1000, {"n", "u", "m", ""}, "s"); }

std::string format_bytes(double bytes) {
  return scaled(bytes, 1024, {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"}, "B");
}

double parse_seconds(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, double>, 7> units{
      {{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}}};
  double value = 0;
  const auto number = std::from_chars(text.begin(), text.end(), value);
  std::string_view unit(number.ptr, text.end());
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  for (const auto& [name, seconds] : units) {
    if (unit == name && value > 0 && std::isfinite(value)) return value * seconds;
  }
  fail(ExitStatus::bad_input, "'{}' is not a time: give a positive number and a unit, as in 90s or 2min",
       text);
}

}  // namespace gpuspan
