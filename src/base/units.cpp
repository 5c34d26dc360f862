#include "base/units.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <optional>
#include <span>
#include <utility>

#include "base/error.hpp"

namespace gpuspan {
namespace {

std::string scaled(double value, double step, std::initializer_list<std::string_view> prefixes,
                   std::string_view unit) {
  if (value == 0) return fmt::format("0 {}", unit);
  const auto* prefix = prefixes.begin();
  for (; std::abs(value) >= 999.5 && prefix + 1 != prefixes.end(); ++prefix) value /= step;
  const int decimals = static_cast<int>(std::abs(value) < 9.995) + static_cast<int>(std::abs(value) < 99.95);
  return fmt::format("{:.{}f} {}{}", value, decimals, *prefix, unit);
}

using Unit = std::pair<std::string_view, double>;

constexpr std::array<Unit, 7> time_units{
    {{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}}};

/// A number that is not negative, and one of `units`.
std::optional<double> read_quantity(std::string_view text, std::span<const Unit> units) {
  double value = 0;
  const auto number = std::from_chars(text.begin(), text.end(), value);
  std::string_view name(number.ptr, text.end());
  if (name.starts_with(' ')) name.remove_prefix(1);
  const auto unit = std::ranges::find(units, name, &Unit::first);
  if (number.ec != std::errc() || unit == units.end() || value < 0 || !std::isfinite(value))
    return std::nullopt;
  return value * unit->second;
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
  if (const double seconds = read_quantity(text, time_units).value_or(0); seconds > 0) return seconds;
  fail(ExitStatus::bad_input, "'{}' is not a time: give a positive number and a unit, as in 90s or 2min",
       text);
}

int64_t parse_offset_ns(std::string_view text) {
  constexpr double centuries_ns = 9e18;
  const std::optional<double> seconds = text == "0" ? 0 : read_quantity(text, time_units);
  if (seconds) return std::llround(std::min(*seconds * 1e9, centuries_ns));
  fail(ExitStatus::bad_input, "'{}' is not a time: give a number and a unit, as in 250ms or 1.5s", text);
}

double parse_percentage(std::string_view text) {
  if (const std::optional<double> share = read_quantity(text, std::array{Unit{"%", 0.01}})) return *share;
  fail(ExitStatus::bad_input, "'{}' is not a percentage: give a number and a % sign, as in 5%", text);
}

}  // namespace gpuspan
