#include "suite/nw/gpu_kernels.hpp"

// std::array's members are not device functions, and profilers and tests find kernels by their names.
// NOLINTBEGIN(modernize-avoid-c-arrays,misc-use-internal-linkage)
namespace gpuspan::suite::nw::gpu {
namespace {

constexpr unsigned all_lanes = 0xffffffffU;
constexpr int last_lane = warp_lanes - 1;

// A word is a sum of biased scores, each in its own bits. No score is ever negative, so a plain 32-bit
// addition adds to both halves at once, and runs beside the DPX instructions instead of among them.

/// Two queries to a word. These instructions wrap, so the host sends here only what cannot overflow.
struct Packed {
  static constexpr int queries = 2;
  static __device__ uint32_t pack(int low, int high) { return low + (static_cast<uint32_t>(high) << 16U); }
  static __device__ int unpack(uint32_t word, int half) { return static_cast<uint16_t>(word >> (16 * half)); }
  /// For `add_max`, whose halves do not borrow from each other.
  static __device__ uint32_t negated(int value) { return static_cast<uint16_t>(-value) * 0x10001U; }
  static __device__ uint32_t add_max(uint32_t a, uint32_t b, uint32_t c) { return __viaddmax_u16x2(a, b, c); }
  static __device__ uint32_t largest(uint32_t a, uint32_t b, uint32_t c) { return __vimax3_u16x2(a, b, c); }
};

struct Wide {
  static constexpr int queries = 1;
  static __device__ uint32_t pack(int low, int /*high*/) { return low; }
  static __device__ int64_t unpack(uint32_t word, int /*half*/) { return word; }
  static __device__ uint32_t negated(int value) { return -value; }
  static __device__ uint32_t add_max(uint32_t a, uint32_t b, uint32_t c) { return __viaddmax_u32(a, b, c); }
  static __device__ uint32_t largest(uint32_t a, uint32_t b, uint32_t c) { return __vimax3_u32(a, b, c); }
};

/// A query as a strip sees it: `first` is the letter of the strip's top row, and negative in the padding.
struct StripRows {
  const uint8_t* letters;
  int first;

  [[nodiscard]] __device__ int letter(int row, int padding) const {
    return first + row < 0 ? padding : letters[first + row];
  }
};

/// The strip's scores against each column letter, as [letter][four rows][lane]. Whatever letters its lanes
/// are on, a warp reads this with no bank conflict.
template <typename Word, int Rows>
__device__ void build_profile(uint4* profile, const Scoring& scoring, StripRows low, StripRows high) {
  auto* words = reinterpret_cast<uint32_t*>(profile);
  for (auto slot = static_cast<int>(threadIdx.x); slot < warp_lanes * Rows;
       slot += static_cast<int>(blockDim.x)) {
    const int row = slot / 4 % warp_lanes * Rows + slot / (4 * warp_lanes) * 4 + slot % 4;
    const int16_t* low_scores = scoring.table + low.letter(row, scoring.letters) * table_stride;
    const int16_t* high_scores = scoring.table + high.letter(row, scoring.letters) * table_stride;
    for (int letter = 0; letter <= scoring.letters; ++letter) {
      words[letter * warp_lanes * Rows + slot] = Word::pack(low_scores[letter], high_scores[letter]);
    }
  }
}

template <int Rows>
__device__ void load_scores(const uint4* profile, int letter, int lane, uint32_t (&scores)[Rows]) {
#pragma unroll
  for (int four = 0; four < Rows / 4; ++four) {
    const uint4 loaded = profile[(letter * (Rows / 4) + four) * warp_lanes + lane];
    scores[4 * four] = loaded.x;
    scores[4 * four + 1] = loaded.y;
    scores[4 * four + 2] = loaded.z;
    scores[4 * four + 3] = loaded.w;
  }
}

template <typename Word, int Rows, bool Affine>
struct Lane {
  uint32_t best[Rows];
  uint32_t gap[Rows];  ///< The best score that ends in a gap along the row, at the next column.
  uint32_t diagonal;

  __device__ void restart(const uint32_t (&border)[Rows], uint32_t open) {
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      best[row] = border[row];
      if (Affine) gap[row] = border[row] - open;
    }
  }

  /// Computes one column, and turns the edge above this lane into the edge below it.
  __device__ void advance(const uint32_t (&scores)[Rows], uint32_t minus_open, Edge& edge) {
    uint32_t corner = diagonal;
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      const uint32_t aligned = corner + scores[row];
      corner = best[row];
      edge.best =
          Affine ? Word::largest(aligned, gap[row], edge.gap) : Word::largest(aligned, best[row], edge.best);
      best[row] = edge.best;
      if (Affine) {
        gap[row] = Word::add_max(edge.best, minus_open, gap[row]);
        edge.gap = Word::add_max(edge.best, minus_open, edge.gap);
      }
    }
  }
};

struct Sweep {
  const uint4* profile;
  const uint8_t* stream;
  int length;
  Edge* edges;  ///< Read above the strip and overwritten below it.
  bool is_top;
  bool keeps_edge;

  [[nodiscard]] __device__ Edge first_edge(bool is_read, Edge border) const {
    return is_read ? edges[0] : border;
  }
};

/// Takes a warp's strip through a stream. At each separator, the last lane calls `finished` with the score
/// of what came before it.
template <typename Word, int Rows, bool Affine, typename Finished>
__device__ __forceinline__ void sweep(Lane<Word, Rows, Affine>& state, const Scoring& scoring,
                                      const Sweep& job, Finished finished) {
  const auto lane = static_cast<int>(threadIdx.x % warp_lanes);
  const uint32_t zero = Word::pack(score_bias, score_bias);
  const uint32_t open = Word::pack(scoring.shifted_open, scoring.shifted_open);
  const uint32_t minus_open = Word::negated(scoring.shifted_open);
  const bool is_on_border = lane == 0 && job.is_top;
  const bool reads_edge = lane == 0 && !job.is_top;
  const bool writes_edge = lane == last_lane && job.keeps_edge;
  // The letter and the edge are loaded a step before they are needed.
  Edge next_edge = job.first_edge(reads_edge, {zero - open, zero - 2 * open});
  int next_letter = job.stream[-lane];
  Edge edge{};
  for (int column = -lane; column < job.length + last_lane - lane; ++column) {
    edge.best = __shfl_up_sync(all_lanes, edge.best, 1);
    if (Affine) edge.gap = __shfl_up_sync(all_lanes, edge.gap, 1);
    if (lane == 0) edge = next_edge;
    const int letter = next_letter;
    next_letter = job.stream[column + 1];
    if (reads_edge && column + 1 < job.length) next_edge = job.edges[column + 1];
    if (static_cast<unsigned>(column) >= static_cast<unsigned>(job.length)) continue;

    uint32_t scores[Rows];
    load_scores(job.profile, letter, lane, scores);
    uint32_t above = edge.best;
    if (letter == scoring.letters) {
      if (lane == last_lane && column > 0) finished(state.best[Rows - 1]);
      if (is_on_border) above = zero;
      state.restart(scores, open);
      edge.best = scores[Rows - 1];
    } else {
      state.advance(scores, minus_open, edge);
    }
    state.diagonal = above;
    if (writes_edge) job.edges[column] = edge;
  }
}

/// The first of the item's subjects for warp `warp`, so that the warps get equal columns.
__device__ uint32_t first_subject_of(const PairsParameters& p, const Item& item, unsigned warp) {
  const uint64_t begin = p.separators[item.first_subject];
  const uint64_t wanted = begin + (p.separators[item.end_subject] - begin) * warp / (blockDim.x / warp_lanes);
  uint32_t low = item.first_subject;
  for (uint32_t high = item.end_subject; low < high;) {
    const uint32_t middle = low + (high - low) / 2;
    if ((p.separators[middle] + p.separators[middle + 1]) / 2 < wanted) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

__device__ int length_of(const PairsParameters& p, uint32_t sequence) {
  return static_cast<int>(p.separators[sequence + 1] - p.separators[sequence]) - 1;
}

template <typename Word>
__device__ void store_scores(const PairsParameters& p, const Item& item, uint32_t subject, uint32_t word) {
#pragma unroll
  for (int half = 0; half < Word::queries; ++half) {
    const Run run = p.runs[half == 0 ? item.first_run : item.last_run];
    if (subject < run.first_subject || subject >= run.end_subject) continue;
    p.scores[run.first_score + (subject - run.first_subject)] =
        static_cast<int32_t>(Word::unpack(word, half) - score_bias -
                             p.scoring.extend * (length_of(p, run.query) + length_of(p, subject)));
  }
}

template <typename Word, int Rows, bool Affine>
__device__ __forceinline__ void align_item(const PairsParameters& p, const Item& item, int strips,
                                           uint4* profile) {
  const unsigned warp = threadIdx.x / warp_lanes;
  const uint32_t first = first_subject_of(p, item, warp);
  const uint32_t end = first_subject_of(p, item, warp + 1);
  for (int strips_left = strips; strips_left > 0; --strips_left) {
    const auto rows_of = [&](uint32_t run) {
      const uint32_t query = p.runs[run].query;
      return StripRows{p.stream + p.separators[query] + 1,
                       length_of(p, query) - strips_left * warp_lanes * Rows};
    };
    __syncthreads();
    build_profile<Word, Rows>(profile, p.scoring, rows_of(item.first_run), rows_of(item.last_run));
    __syncthreads();
    if (first == end) continue;
    const Sweep job{profile,
                    p.stream + p.separators[first],
                    static_cast<int>(p.separators[end] - p.separators[first]) + 1,
                    p.edges + blockIdx.x * p.edges_per_block +
                        (p.separators[first] - p.separators[item.first_subject]) + warp,
                    strips_left == strips,
                    strips_left > 1};
    Lane<Word, Rows, Affine> state{};
    uint32_t subject = first;
    sweep(state, p.scoring, job, [&](uint32_t word) {
      if (!job.keeps_edge) store_scores<Word>(p, item, subject++, word);
    });
  }
}

/// Takes the fewest strips that cover the query, and then the fewest rows to a lane.
template <typename Word, bool Affine>
__device__ __forceinline__ void choose_rows(const PairsParameters& p, const Item& item, uint4* profile) {
  const int length = length_of(p, p.runs[item.first_run].query);
  const int strips = (length - 1) / (warp_lanes * p.most_lane_rows) + 1;
  switch ((length - 1) / (strips * warp_lanes * 4)) {
    case 0: align_item<Word, 4, Affine>(p, item, strips, profile); break;
    case 1: align_item<Word, 8, Affine>(p, item, strips, profile); break;
    case 2: align_item<Word, 12, Affine>(p, item, strips, profile); break;
    default: align_item<Word, lane_rows, Affine>(p, item, strips, profile);
  }
}

}  // namespace

template <bool Affine>
__global__ void __launch_bounds__(max_warps* warp_lanes, 2) align_pairs(PairsParameters p) {
  __shared__ uint4 profile[table_stride * strip_rows / 4];
  for (;;) {
    // The barriers in align_item keep this write behind the last reading of it.
    if (threadIdx.x == 0) p.current_item[blockIdx.x] = atomicAdd(p.items_taken, 1U);
    __syncthreads();
    const uint32_t index = p.current_item[blockIdx.x];
    if (index >= p.item_count) return;
    const Item item = p.items[index];
    if (item.is_wide) {
      choose_rows<Wide, Affine>(p, item, profile);
    } else {
      choose_rows<Packed, Affine>(p, item, profile);
    }
  }
}

template <bool Affine, int Letters>
__global__ void __launch_bounds__(warp_lanes) advance_band(BandParameters p) {
  __shared__ uint4 profile[(Letters + 1) * strip_rows / 4];
  const int strip = p.first_strip + static_cast<int>(blockIdx.x);
  const int first_column = (p.step - strip) * p.block_columns;
  const StripRows rows{p.rows, strip * strip_rows - p.padding_rows};
  build_profile<Wide, lane_rows>(profile, p.scoring, rows, rows);
  __syncthreads();

  // The first block starts with a separator, which sets all the state.
  uint32_t* saved = p.state + static_cast<size_t>(strip) * lane_state_words * warp_lanes + threadIdx.x;
  Lane<Wide, lane_rows, Affine> state{};
  const auto for_each_word = [&](auto action) {
    action(state.diagonal, saved[0]);
#pragma unroll
    for (int row = 0; row < lane_rows; ++row) {
      action(state.best[row], saved[(1 + row) * warp_lanes]);
      if (Affine) action(state.gap[row], saved[(1 + lane_rows + row) * warp_lanes]);
    }
  };
  if (first_column > 0) for_each_word([](uint32_t& held, const uint32_t& kept) { held = kept; });
  sweep(state, p.scoring,
        {profile, p.stream + first_column, min(p.block_columns, p.stream_length - first_column),
         p.edges + first_column, p.is_first_band && strip == 0, true},
        [](uint32_t /*score*/) {});
  for_each_word([](const uint32_t& held, uint32_t& kept) { kept = held; });
}

PairsKernel pairs_kernel(bool affine) { return affine ? align_pairs<true> : align_pairs<false>; }

BandKernel band_kernel(bool affine, bool dna) {
  if (dna) return affine ? advance_band<true, 5> : advance_band<false, 5>;
  return affine ? advance_band<true, table_stride - 1> : advance_band<false, table_stride - 1>;
}

}  // namespace gpuspan::suite::nw::gpu
// NOLINTEND(modernize-avoid-c-arrays,misc-use-internal-linkage)
