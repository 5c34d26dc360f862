#include "base/input_window.hpp"

#include <utility>

namespace gpuspan {
namespace {

constexpr size_t block_bytes = 256 << 10;
constexpr size_t blocks_ahead = 8;

}  // namespace

InputWindow::InputWindow(const std::filesystem::path& path, Progress progress)
    : file_(path),
      progress_(std::move(progress)),
      reader_([this](const std::stop_token& stop) { read_ahead(stop); }) {}

bool InputWindow::extend_to(size_t count) {
  while (bytes().size() < count && !has_reached_end_) {
    const Block block = take_block();
    window_.erase(0, std::exchange(start_, 0));
    window_ += block.bytes;
    has_reached_end_ = block.is_last;
    is_broken_ = block.is_broken;
    if (progress_) progress_(block.stored_bytes_read);
  }
  return bytes().size() >= count;
}

InputWindow::Block InputWindow::take_block() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !ready_.empty(); });
  Block block = std::move(ready_.front());
  ready_.pop_front();
  changed_.notify_all();
  return block;
}

InputWindow::Block InputWindow::read_block() {
  Block block;
  try {
    block.bytes.reserve(block_bytes);
    while (block.bytes.size() < block_bytes && !block.is_last) {
      const std::string_view more = file_.read();
      block.bytes += more;
      block.is_last = more.empty();
    }
  } catch (const std::exception&) {
    block.is_last = block.is_broken = true;
  }
  block.stored_bytes_read = file_.bytes_read();
  return block;
}

void InputWindow::read_ahead(const std::stop_token& stop) {
  for (bool is_last = false; !is_last && !stop.stop_requested();) {
    Block block = read_block();
    is_last = block.is_last;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [&] { return ready_.size() < blocks_ahead; });
    ready_.push_back(std::move(block));
    changed_.notify_all();
  }
}

}  // namespace gpuspan
