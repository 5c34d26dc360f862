#include "base/atomic_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "base/error.hpp"

namespace gpuspan {

namespace fs = std::filesystem;

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

AtomicFile::AtomicFile(const fs::path& path) : path_(path) {
  std::error_code ignored;
  const fs::file_status existing = fs::status(path, ignored);
  if (fs::is_directory(existing))
    fail(ExitStatus::bad_input, "cannot write {}: it is a folder", path.string());
  if (fs::is_regular_file(existing)) {
    if (access(path.c_str(), W_OK) != 0) throw_errno();
    path_ = fs::canonical(path);
  }
  if (!fs::is_other(existing)) temporary_ = fmt::format("{}.{}.part", path_.string(), getpid());
  file_ = temporary_.empty() ? std::fopen(path.c_str(), "we") : std::fopen(temporary_.c_str(), "wxe");
  if (file_ == nullptr) throw_errno();
  if (fs::is_regular_file(existing)) fs::permissions(temporary_, existing.permissions(), ignored);
}

AtomicFile::~AtomicFile() {
  if (file_ != nullptr) std::fclose(file_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), file_) != text.size()) throw_errno();
}

void AtomicFile::commit() {
  if (std::fclose(std::exchange(file_, nullptr)) != 0) throw_errno();
  if (!temporary_.empty() && std::rename(temporary_.c_str(), path_.c_str()) != 0) throw_errno();
  temporary_.clear();
}

void AtomicFile::throw_errno() const {
  const bool no_room = errno == ENOSPC || errno == EDQUOT;
  fail(no_room ? ExitStatus::machine_lacks : ExitStatus::bad_input, "cannot write {}: {}", path_.string(),
       std::strerror(errno));
}

void check_writable(const fs::path& path) {
  if (!is_stream(path)) const AtomicFile trial(path);
}

}  // namespace gpuspan
