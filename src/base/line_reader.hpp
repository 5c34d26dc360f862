#pragma once

#include <filesystem>

#include <string>
#include <string_view>

#include "base/input_file.hpp"

namespace gpuspan {

/// Reads a text file, plain or gzip, whose lines end in LF, CRLF or CR. Drops a UTF-8 byte order mark.
class LineReader {
 public:
  /// A line longer than `max_line_bytes` is refused before it is held whole.
  LineReader(const std::filesystem::path& path, size_t max_line_bytes);

  /// Moves to the next line; false at the end of the file.
  bool next();

  [[nodiscard]] std::string_view line() const { return line_; }
  [[nodiscard]] size_t line_number() const { return line_number_; }

  /// Throws a bad-input error that names the file and the line.
  [[noreturn]] void refuse(std::string_view cause) const { refuse_at(line_number_, cause); }
  [[noreturn]] void refuse_at(size_t line_number, std::string_view cause) const;

 private:
  bool fill();

  std::string path_;
  size_t max_line_bytes_;
  InputFile file_;
  std::string_view unread_;
  std::string line_;
  size_t line_number_ = 0;
  bool after_carriage_return_ = false;
};

}  // namespace gpuspan
