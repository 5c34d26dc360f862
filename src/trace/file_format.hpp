#pragma once

// The native trace file; docs/reference.md describes it.

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

namespace gpuspan::trace {

static_assert(std::endian::native == std::endian::little, "trace files hold little-endian records");

inline constexpr std::string_view file_extension = ".gpuspan";

struct FileHeader {
  std::array<char, 8> magic{'G', 'P', 'U', 'S', 'P', 'A', 'N', '\n'};
  uint64_t version = 1;
};

enum class ChunkType : uint32_t {
  process = 1,
  rank,
  names,
  host_events,
  transfers,
  gpu_operations,
  dropped,
  end
};

struct ChunkHeader {
  ChunkType type = ChunkType::end;
  uint32_t record_bytes = 0;
  uint64_t payload_bytes = 0;
  uint64_t checksum = 0;
};

struct ProcessRecord {
  int64_t pid = 0;
  int64_t monotonic_ns = 0;  ///< With `unix_ns`, one instant in both clocks.
  int64_t unix_ns = 0;
  std::array<char, 256> host{};
};

struct RankRecord {
  int32_t rank = 0;
  int32_t ranks = 1;
};

/// Covers the payload and the header's other fields.
uint64_t chunk_checksum(const ChunkHeader& header, std::string_view payload);

}  // namespace gpuspan::trace
