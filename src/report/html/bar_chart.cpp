#include <fmt/core.h>

#include <cmath>

#include "report/cell.hpp"
#include "report/html/charts.hpp"
#include "report/html/markup.hpp"

namespace gpuspan::report::html {
namespace {

constexpr size_t most_bars = 64;
constexpr size_t most_series = 16;

double length_of(double value) { return std::isfinite(value) ? std::max(value, 0.0) : 0; }

double length_of(const BarChart::Bar& bar) {
  double length = 0;
  for (const double value : bar.values) length += length_of(value);
  return length;
}

std::string total(const BarChart::Bar& bar, Format format) {
  double sum = bar.values.empty() ? NAN : 0;
  for (const double value : bar.values) sum += value;
  return format_number(sum, format);
}

std::string stack(const BarChart& chart, const BarChart::Bar& bar, Palette& palette) {
  std::string segments;
  const double length = length_of(bar);
  for (size_t i = 0; i < std::min({bar.values.size(), chart.series.size(), most_series}); ++i) {
    if (length_of(bar.values[i]) == 0) continue;
    segments += fmt::format("<div class='{0}' style='width:{1:.3f}%' title='{2}: {3}'><span>{3}</span></div>",
                            palette.colour(chart.series[i]), 100 * (bar.values[i] / length),
                            escape(chart.series[i], 80), format_number(bar.values[i], chart.format));
  }
  return segments;
}

/// A bar that is named after an activity takes its colour.
std::string plain_bar(const BarChart::Bar& bar, Palette& palette) {
  return fmt::format("<div class='{}' style='width:100%'></div>",
                     Palette::is_activity(bar.label) ? palette.colour(bar.label) : "neutral");
}

/// With one bar, the legend gives the values, since thin segments have no room for theirs.
std::string legend(const BarChart& chart, Palette& palette) {
  std::vector<std::string> values;
  if (chart.bars.size() == 1) {
    for (const double value : first(most_series, chart.bars[0].values))
      values.push_back(format_number(value, chart.format));
  }
  return palette.legend(first(most_series, chart.series), values);
}

}  // namespace

std::string draw(const BarChart& chart, Palette& palette) {
  const auto bars = first(most_bars, chart.bars);
  const bool is_stacked = chart.series.size() > 1;
  const bool has_own_colour = chart.series.size() == 1 && Palette::is_activity(chart.series[0]);
  double longest = 0;
  for (const BarChart::Bar& bar : bars) longest = std::max(longest, length_of(bar));
  const bool are_all_whole = is_stacked && std::ranges::all_of(bars, [&](const BarChart::Bar& bar) {
                               return total(bar, chart.format) == "100%";
                             });

  std::string markup = is_stacked ? legend(chart, palette) : "";
  markup +=
      fmt::format("<div class='bars{}{}'>\n", is_stacked ? " stacked" : "", are_all_whole ? " whole" : "");
  for (const BarChart::Bar& bar : bars) {
    markup += fmt::format(
        "<div class='label' title='{0}'>{0}</div><div class='track'>"
        "<div class='bar' style='width:{1:.3f}%'>{2}</div><b>{3}</b></div>\n",
        escape(bar.label), longest > 0 ? 100 * (length_of(bar) / longest) : 0,
        is_stacked || has_own_colour ? stack(chart, bar, palette) : plain_bar(bar, palette),
        total(bar, chart.format));
  }
  return markup + "</div>\n" + left_out(chart.bars.size() - bars.size(), "bar") +
         left_out(chart.series.size() - first(most_series, chart.series).size(), "colour");
}

}  // namespace gpuspan::report::html
