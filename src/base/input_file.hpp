#pragma once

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

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpuspan
