#include <fmt/core.h>

#include <cmath>

#include "report/cell.hpp"
#include "report/html/charts.hpp"
#include "report/html/markup.hpp"

namespace gpuspan::report::html {
namespace {

using Point = std::pair<double, double>;

constexpr size_t most_lines = 16;
constexpr size_t most_points = 1000;
constexpr size_t most_markers = 32;

/// Round ticks that cover zero and the values. Whole values, such as rank counts, get whole ticks.
class Axis {
 public:
  Axis(const std::vector<std::vector<Point>>& lines, double Point::* coordinate) {
    double least = 0;
    double most = 0;
    bool are_whole = true;
    for (const std::vector<Point>& points : lines) {
      for (const Point& point : points) {
        const double value = point.*coordinate;
        least = std::min(least, value);
        most = std::max(most, value);
        are_whole = are_whole && value == std::floor(value);
      }
    }
    const double finest = std::max((most - least) / 8, are_whole ? 1 : 1e-100);
    const double power = std::pow(10, std::floor(std::log10(finest)));
    for (const int multiple : {10, 5, 2, 1}) {
      if (multiple * power >= finest) step_ = multiple * power;
    }
    low_ = step_ * std::floor(least / step_);
    steps_ = std::max(1, static_cast<int>(std::ceil((most - low_) / step_)));
  }

  [[nodiscard]] double percent(double value) const { return 100 * (value - low_) / (step_ * steps_); }

  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> values;
    for (int i = 0; i <= steps_; ++i) values.push_back(low_ + i * step_);
    return values;
  }

 private:
  double low_ = 0;
  double step_ = 1;
  int steps_ = 1;
};

/// Evenly spaced points with both ends, less those that are unknown or would overflow an axis.
std::vector<Point> drawable(std::vector<Point> points) {
  std::erase_if(points, [](const Point& point) {
    return !(std::abs(point.first) < 1e100) || !(std::abs(point.second) < 1e100);
  });
  if (points.size() <= most_points) return points;
  std::vector<Point> thinned(most_points);
  for (size_t i = 0; i < most_points; ++i) thinned[i] = points[i * (points.size() - 1) / (most_points - 1)];
  return thinned;
}

std::string number(double value) { return format_number(value, Format::plain); }

std::string grid(const Axis& x, const Axis& y) {
  std::string markup;
  for (const double tick : y.ticks()) {
    markup += fmt::format(
        "<line x2='100%' y1='{0:.2f}%' y2='{0:.2f}%'/><text class='y' x='-8' y='{0:.2f}%'>{1}</text>",
        100 - y.percent(tick), number(tick));
  }
  for (const double tick : x.ticks())
    markup += fmt::format("<text x='{:.2f}%' y='100%' dy='20'>{}</text>", x.percent(tick), number(tick));
  return markup;
}

/// Only the inner drawing is stretched to the window, so that text and markers keep their size.
std::string curve(const std::string& label, const std::vector<Point>& points, const Axis& x, const Axis& y) {
  std::string corners;
  std::string markers;
  for (const auto& [across, up] : points) {
    const double left = x.percent(across);
    const double top = 100 - y.percent(up);
    corners += fmt::format("{:.2f},{:.2f} ", left, top);
    if (points.size() > most_markers) continue;
    markers += fmt::format("<circle cx='{:.2f}%' cy='{:.2f}%' r='4'><title>{}: {} at {}</title></circle>",
                           left, top, escape(label, 80), number(up), number(across));
  }
  return fmt::format("<svg viewBox='0 0 100 100' preserveAspectRatio='none'><polyline points='{}'/></svg>{}",
                     corners, markers);
}

}  // namespace

std::string draw(const LineChart& chart, Palette& palette) {
  std::vector<std::string> labels;
  std::vector<std::vector<Point>> lines;
  for (const LineChart::Line& line : first(most_lines, chart.lines)) {
    labels.push_back(line.label);
    lines.push_back(drawable(line.points));
  }
  const Axis x(lines, &Point::first);
  const Axis y(lines, &Point::second);
  std::string plot = grid(x, y);
  for (size_t i = 0; i < lines.size(); ++i)
    plot +=
        fmt::format("\n<g class='{}'>{}</g>", palette.colour(labels[i]), curve(labels[i], lines[i], x, y));
  return fmt::format(
      "{}<div class='lines'><p>{}</p><div class='plot'><svg role='img' aria-label='{}'>{}</svg></div>"
      "<p class='x'>{}</p></div>\n{}",
      palette.legend(labels), escape(chart.y_label), escape(chart.title), plot, escape(chart.x_label),
      left_out(chart.lines.size() - lines.size(), "line"));
}

}  // namespace gpuspan::report::html
