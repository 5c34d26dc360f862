#include "base/input_file.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <utility>

#include "base/error.hpp"

namespace gpuspan {

// zlib's gzread is no use here: it silently drops whatever follows the last gzip member.
struct InputFile::State {
  std::string path;
  std::ifstream file;
  std::array<char, 65536> raw;
  std::array<char, 65536> unpacked;
  std::string_view unread;
  uint64_t bytes_fetched = 0;
  z_stream stream{};
  bool is_gzip = false;
  bool is_inside_member = false;

  bool fill() {
    if (unread.empty()) {
      unread = {raw.data(), static_cast<size_t>(file.read(raw.data(), std::ssize(raw)).gcount())};
      bytes_fetched += unread.size();
    }
    if (file.bad() || !file.is_open()) fail(ExitStatus::bad_input, "{}: {}", path, std::strerror(errno));
    return !unread.empty();
  }

  std::string_view inflate_some() {
    stream.next_in = reinterpret_cast<const Bytef*>(unread.data());
    stream.avail_in = static_cast<uInt>(unread.size());
    stream.next_out = reinterpret_cast<Bytef*>(unpacked.data());
    stream.avail_out = static_cast<uInt>(unpacked.size());
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      fail(ExitStatus::bad_input, "{}: the gzip data is cut off, damaged, or followed by something else",
           path);
    }
    is_inside_member = status == Z_OK;
    if (!is_inside_member) inflateReset(&stream);
    unread.remove_prefix(unread.size() - stream.avail_in);
    return {unpacked.data(), unpacked.size() - stream.avail_out};
  }
};

InputFile::InputFile(const std::filesystem::path& path) : state_(std::make_unique<State>()) {
  state_->path = path;
  state_->file.open(path, std::ios::binary);
  state_->is_gzip = state_->fill() && state_->unread.starts_with("\x1f\x8b");
  if (state_->is_gzip && inflateInit2(&state_->stream, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
}

InputFile::~InputFile() { inflateEnd(&state_->stream); }

std::string_view InputFile::read() {
  while (state_->fill() || state_->is_inside_member) {
    const std::string_view bytes =
        state_->is_gzip ? state_->inflate_some() : std::exchange(state_->unread, {});
    if (!bytes.empty()) return bytes;
  }
  return {};
}

uint64_t InputFile::bytes_read() const { return state_->bytes_fetched - state_->unread.size(); }

}  // namespace gpuspan
