#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/atomic_file.hpp"

namespace gpuspan::trace {

/// Writes Perfetto's protobuf format, a packet at a time.
class PerfettoWriter {
 public:
  /// Also stands for the process or thread id, which Perfetto needs to be unique across hosts.
  using Track = uint32_t;

  /// The texts are interned by address, so they must stay where they are until the writer is gone.
  struct Slice {
    int64_t start_ns = 0;
    int64_t end_ns = 0;
    std::string_view name;
    std::string_view category;
    std::vector<uint64_t> flows;  ///< An arrow joins the slices that share one of these numbers.
    std::optional<uint64_t> bytes;
    std::optional<std::string_view> host_memory;
    std::optional<int32_t> peer;
  };

  explicit PerfettoWriter(AtomicFile& file) : file_(file) {}

  Track add_process(const std::string& name);
  Track add_thread(Track process, const std::string& name);
  Track add_track(Track parent, const std::string& name);

  /// On any one track, these must come in order of time, and must nest.
  void begin(Track track, const Slice& slice);
  void end(Track track, int64_t time_ns);

 private:
  using Interned = std::unordered_map<const char*, uint64_t>;

  template <typename Fill>
  void write_packet(Fill fill);
  template <typename Fill>
  Track describe_track(Fill fill);

  AtomicFile& file_;
  std::string packet_;
  Interned names_;
  Interned categories_;
  Track last_track_ = 0;
};

}  // namespace gpuspan::trace
