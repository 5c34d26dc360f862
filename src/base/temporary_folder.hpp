#pragma once

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/error.hpp"

namespace gpuspan {

/// A private folder under TMPDIR, removed with its contents on destruction.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    const char* parent = std::getenv("TMPDIR");
    if (parent == nullptr || *parent == '\0') parent = "/tmp";
    std::string pattern = fmt::format("{}/gpuspan-XXXXXX", parent);
    if (mkdtemp(pattern.data()) == nullptr) {
      fail(ExitStatus::machine_lacks, "cannot make a folder in {}: {}; set TMPDIR to one that can be written",
           parent, std::strerror(errno));
    }
    path_ = pattern;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace gpuspan
