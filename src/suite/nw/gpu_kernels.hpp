#pragma once

// The GPU's alignment kernels, which work on shifted scores. A warp holds up to 512 rows in registers, 16 to
// a lane, and streams columns through them with each lane one column behind the lane above.
//
// A column stream is sequences joined by separators, with one at each end: a separator's code is the number
// of letters. It resets a lane to the matrix's left border, so that a warp never drains between subjects.
// Queries are padded at the top, with rows that reproduce the top border, so that a score always ends up in
// the last row of the last lane.

#include <cstddef>
#include <cstdint>

namespace gpuspan::suite::nw::gpu {

inline constexpr int warp_lanes = 32;
inline constexpr int lane_rows = 16;
inline constexpr int strip_rows = warp_lanes * lane_rows;
inline constexpr int max_warps = 8;
/// A stream may be read this far outside itself.
inline constexpr int stream_margin = 2 * warp_lanes;
inline constexpr int table_stride = 24;
/// Added to every shifted score. With gap costs up to 40, no sum that a kernel forms is then below 0.
inline constexpr int score_bias = 256;
inline constexpr int16_t padding_score = -128;

struct Scoring {
  /// [row letter][column letter], with a padding row and a separator column, both numbered as the separator.
  /// The separator column holds the left border.
  const int16_t* table;
  int letters;
  int shifted_open;
  int extend;
};

/// The bottom of a strip at one column.
struct alignas(8) Edge {
  uint32_t best;
  uint32_t gap;
};

struct Run {
  uint32_t query;
  uint32_t first_subject;
  uint32_t end_subject;
  uint64_t first_score;
};

/// A block's task: some subjects against the queries of two runs, in the 16-bit halves of each word, or
/// against one query in 32 bits. Subjects outside a run are computed and not stored.
struct Item {
  uint32_t first_run;
  uint32_t last_run;
  uint32_t first_subject;
  uint32_t end_subject;
  bool is_wide;
};

struct PairsParameters {
  Scoring scoring;
  const uint8_t* stream;
  const uint64_t* separators;  ///< Where the separator before each sequence is, and the last one.
  const Run* runs;
  const Item* items;
  uint32_t item_count;
  uint32_t* items_taken;   ///< Starts at 0.
  uint32_t* current_item;  ///< One for each block, since the profile takes all its shared memory.
  Edge* edges;
  size_t edges_per_block;  ///< At least the columns of any item, and one more for each warp.
  int most_lane_rows;
  int32_t* scores;
};

/// What a lane keeps from one block of columns to the next.
inline constexpr int lane_state_words = 2 * lane_rows + 1;

/// One anti-diagonal of tiles, a warp to each: block `b` of the grid takes strip `first_strip + b` through
/// column block `step - first_strip - b`.
struct BandParameters {
  Scoring scoring;
  const uint8_t* rows;
  int padding_rows;
  const uint8_t* stream;  ///< A separator, then the columns.
  int stream_length;
  int block_columns;
  int step;
  int first_strip;
  bool is_first_band;
  Edge* edges;      ///< One for each place in the stream.
  uint32_t* state;  ///< [strip][word][lane]
};

using PairsKernel = void (*)(PairsParameters);
using BandKernel = void (*)(BandParameters);

PairsKernel pairs_kernel(bool affine);
BandKernel band_kernel(bool affine, bool dna);

}  // namespace gpuspan::suite::nw::gpu
