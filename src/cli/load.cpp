#include "cli/load.hpp"

#include <fmt/core.h>

#include <utility>

#include "cli/output.hpp"
#include "trace/load.hpp"

namespace gpuspan::cli {

trace::Trace load_with_progress(const std::string& path) {
  constexpr int bar_width = 25;
  int shown_percent = 0;
  trace::Trace trace = trace::load_job(path, [&](double share) {
    const auto percent = static_cast<int>(100 * share);
    if (std::exchange(shown_percent, percent) == percent) return;
    show_progress(fmt::format("[{:<{}}] {:3}% reading {}", std::string(percent * bar_width / 100, '#'),
                              bar_width, percent, path));
  });
  show_progress("");
  return trace;
}

}  // namespace gpuspan::cli
