#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

#include "base/temporary_folder.hpp"

namespace gpuspan::test {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

struct Finished {
  int status = 0;  ///< As a shell gives it: 128 plus the number of a fatal signal.
  std::string out;
  std::string error;
  size_t peak_memory_bytes = 0;  ///< Of the largest of its processes.
};

/// A running program, which is stopped if it is not waited for. `environment` has NAME=VALUE additions.
class Process {
 public:
  explicit Process(const Words& command, const Words& environment = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  Finished wait();

 private:
  TemporaryFolder folder_;
  pid_t pid_ = -1;
};

inline Finished run(const Words& command, const Words& environment = {}) {
  return Process(command, environment).wait();
}

/// A file of this build or archive, such as "bin/gpuspan".
std::string installed(const std::string& relative_path);

/// A file under GPUSPAN_CORPUS, or an empty path if that is not set.
std::filesystem::path corpus_file(const std::string& relative_path);

std::string read_file(const std::filesystem::path& path);

}  // namespace gpuspan::test
