#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "base/input_file.hpp"

namespace gpuspan {

/// A window that slides over a file's bytes, while another thread reads and unpacks those that come next.
/// A file that cannot be read to its end just ends early, and `is_broken` says so.
class InputWindow {
 public:
  /// Told how much of the stored file has entered the window, on the caller's thread.
  using Progress = std::function<void(uint64_t bytes)>;

  explicit InputWindow(const std::filesystem::path& path, Progress progress = {});

  /// Lasts until the next `extend_to`.
  [[nodiscard]] std::string_view bytes() const { return std::string_view(window_).substr(start_); }
  void skip(size_t count) { start_ += count; }

  /// Makes the window at least `count` bytes long. False if the file ends first.
  bool extend_to(size_t count);

  [[nodiscard]] bool has_reached_end() const { return has_reached_end_; }
  /// Whether the end came early: gzip data that is cut off or damaged, or a failed read.
  [[nodiscard]] bool is_broken() const { return is_broken_; }

 private:
  struct Block {
    std::string bytes;
    uint64_t stored_bytes_read = 0;
    bool is_last = false;
    bool is_broken = false;
  };

  void read_ahead(const std::stop_token& stop);
  Block read_block();
  Block take_block();

  InputFile file_;
  Progress progress_;
  std::string window_;
  size_t start_ = 0;
  bool has_reached_end_ = false;
  bool is_broken_ = false;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Block> ready_;
  std::jthread reader_;  ///< Last, so that it stops before the rest goes.
};

}  // namespace gpuspan
