#include "base/line_reader.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"

namespace gpuspan {

LineReader::LineReader(const std::filesystem::path& path, size_t max_line_bytes)
    : path_(path), max_line_bytes_(max_line_bytes), file_(path) {}

bool LineReader::fill() {
  if (unread_.empty()) unread_ = file_.read();
  return !unread_.empty();
}

bool LineReader::next() {
  line_.clear();
  ++line_number_;
  if (after_carriage_return_ && fill() && unread_.front() == '\n') unread_.remove_prefix(1);
  if (!fill()) return false;
  do {
    const auto* stop = std::ranges::find_if(unread_, [](char c) { return c == '\n' || c == '\r' || c == 0; });
    line_.append(unread_.begin(), stop);
    unread_ = {stop, unread_.end()};
    if (line_.size() > max_line_bytes_) {
      refuse("the line is longer than the limit of " + format_bytes(static_cast<double>(max_line_bytes_)));
    }
  } while (unread_.empty() && fill());

  after_carriage_return_ = unread_.starts_with('\r');
  if (unread_.starts_with('\0')) {
    refuse("a NUL byte: the file is binary, UTF-16, or packed with other than gzip; save it as UTF-8 text");
  }
  if (!unread_.empty()) unread_.remove_prefix(1);
  // On any line, since files get concatenated.
  if (line_.starts_with("\xEF\xBB\xBF")) line_.erase(0, 3);
  return true;
}

void LineReader::refuse_at(size_t line_number, std::string_view cause) const {
  fail(ExitStatus::bad_input, "{}:{}: {}", path_, line_number, cause);
}

}  // namespace gpuspan
