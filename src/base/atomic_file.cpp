#include "base/atomic_file.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/error.hpp"

namespace gpuspan {

namespace fs = std::filesystem;

namespace {

/// The name that a signal handler may remove. A process writes one such file at a time.
std::atomic<const char*> unfinished{nullptr};

/// Where a chain of links ends, whether or not there is a file yet.
fs::path link_target(fs::path path) {
  std::error_code ignored;
  for (int hops = 0; hops < 40 && fs::is_symlink(path, ignored); ++hops) {
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  return path;
}

}  // namespace

bool is_stream(const fs::path& path) {
  // These name a descriptor. It may lead to a log file, which must not be replaced.
  const std::string name = path.lexically_normal();
  std::error_code ignored;
  return name.starts_with("/dev/std") || name.starts_with("/dev/fd/") || name.starts_with("/proc/self/fd/") ||
         fs::is_other(path, ignored);
}

void remove_unfinished_file() {
  if (const char* name = unfinished) unlink(name);
}

AtomicFile::AtomicFile(const fs::path& path) : path_(path) {
  if (is_stream(path)) {
    file_ = std::fopen(path.c_str(), "ae");
    if (file_ == nullptr) throw_errno();
    return;
  }
  std::error_code ignored;
  const fs::file_status existing = fs::status(path, ignored);
  if (fs::is_directory(existing))
    fail(ExitStatus::bad_input, "cannot write {}: it is a folder", path.string());
  if (fs::exists(existing) && access(path.c_str(), W_OK) != 0) throw_errno();
  path_ = link_target(path);
  temporary_ = fmt::format("{}.{}.part", path_.string(), getpid());
  file_ = std::fopen(temporary_.c_str(), "wxe");
  if (file_ == nullptr) throw_errno();
  unfinished = temporary_.c_str();
  if (fs::exists(existing)) fs::permissions(temporary_, existing.permissions(), ignored);
}

AtomicFile::~AtomicFile() {
  if (file_ != nullptr) std::fclose(file_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
  unfinished = nullptr;
}

void AtomicFile::write(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), file_) != text.size()) throw_errno();
}

void AtomicFile::commit() {
  if (std::fclose(std::exchange(file_, nullptr)) != 0) throw_errno();
  if (!temporary_.empty() && std::rename(temporary_.c_str(), path_.c_str()) != 0) throw_errno();
  unfinished = nullptr;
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
