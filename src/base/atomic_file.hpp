#pragma once

#include <cstdio>
#include <filesystem>
#include <string_view>

namespace gpuspan {

/// A file that replaces `path` whole on `commit`, or not at all. Devices and pipes are written in place.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view text);
  void commit();

  /// The empty file, for a library that writes by name and has closed it before `commit`. Streams have none.
  [[nodiscard]] const std::filesystem::path& temporary_path() const { return temporary_; }

 private:
  [[noreturn]] void throw_errno() const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  std::FILE* file_ = nullptr;
};

/// Throws now what writing `path` would throw later, and leaves the file as it is.
void check_writable(const std::filesystem::path& path);

/// For a handler of fatal signals.
void remove_unfinished_file();

/// Whether `path` is a device, a pipe or an open descriptor, which can be written only once.
bool is_stream(const std::filesystem::path& path);

}  // namespace gpuspan
