#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

namespace gpuspan {

/// A file's bytes, unpacked if it is gzip.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  /// The next bytes, which last until the next call; none at the end.
  std::string_view read();

  /// Of the file as it is stored.
  [[nodiscard]] uint64_t bytes_read() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpuspan
