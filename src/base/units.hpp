#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gpuspan {

/// Three significant digits and an SI prefix: "12.3 GFLOP/s".
std::string format_rate(double value, std::string_view unit);
std::string format_seconds(double seconds);
inline std::string format_nanoseconds(int64_t ns) { return format_seconds(static_cast<double>(ns) * 1e-9); }
std::string format_bytes(double bytes);

/// Reads a positive time with its unit, such as "90s" or "2 min".
double parse_seconds(std::string_view text);
/// The same for a time since some start, which may be 0.
int64_t parse_offset_ns(std::string_view text);
/// Reads "5%" as 0.05.
double parse_percentage(std::string_view text);

}  // namespace gpuspan
