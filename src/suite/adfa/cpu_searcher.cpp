#include <algorithm>

#include "decompose/share.hpp"
#include "suite/adfa/searcher.hpp"
#include "suite/harness/parallel.hpp"

// Highway includes this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "suite/adfa/cpu_searcher.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gpuspan::suite::adfa::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// A lane holds a candidate's rank: its differences above its chain, which saturates. Few candidates beat the
/// best rank so far, and only those are looked at one by one. Ranks are offset, to compare as signed.
constexpr unsigned chain_bits = 7;
constexpr uint32_t saturated_chain = (1U << chain_bits) - 1;
constexpr int32_t rank_offset = -16384;

/// The register tile. AVX-512 has twice the registers of the others.
constexpr size_t block_states = 4;
constexpr size_t block_vectors = HWY_MAX_BYTES >= 64 ? 4 : 2;

#define GPUSPAN_UNROLLED _Pragma("GCC unroll 4")  // NOLINT

template <typename Code>
class TileSearch {
 public:
  TileSearch(const CodedTable& table, const std::vector<Code>& codes, Range states,
             std::span<const uint32_t> chains, std::span<Choice> best)
      : table_(table), codes_(codes), states_(states), chains_(chains), best_(best) {
    // Codes are repeated to fill 32 bits, which can be broadcast by a load alone.
    const auto repeated = [](uint32_t value) { return sizeof(Code) == 2 ? value * 0x10001U : value; };
    for (const uint32_t weight : table.weights) weights_.push_back(repeated(weight << chain_bits));
    own_codes_.reserve(round_up(states.size(), block_states) * table.classes());
    for (size_t first = states.begin; first < states.end; first += block_states) {
      for (size_t byte_class = 0; byte_class < table.classes(); ++byte_class) {
        for (size_t s = first; s < first + block_states; ++s) {
          own_codes_.push_back(repeated(codes[table.index(std::min(s, states.end - 1), byte_class)]));
        }
      }
    }
    std::ranges::fill(best.subspan(states.begin, states.size()), no_choice);
    to_beat_.resize(round_up(states.size(), block_states), hwy::LimitsMin<Rank>());
    std::fill_n(to_beat_.begin(), states.size(), hwy::LimitsMax<Rank>());
  }

  void run() {
    for (size_t first = 0; first < chains_.size(); first += block_candidates) {
      for (size_t i = 0; i < block_candidates; ++i) {
        const uint32_t chain =
            first + i < chains_.size() ? std::min(chains_[first + i], saturated_chain) : saturated_chain;
        worst_ranks_[i] = static_cast<Rank>((256 << chain_bits) + rank_offset + chain);
      }
      for (size_t offset = 0; offset < states_.size(); offset += block_states) compare_block(offset, first);
    }
  }

 private:
  using Rank = std::make_signed_t<Code>;
  using Tag = hn::CappedTag<Rank, 64 / sizeof(Rank)>;
  using Vector = hn::Vec<Tag>;
  static constexpr Tag d{};
  static constexpr size_t lanes = hn::MaxLanes(Tag());
  static constexpr size_t block_candidates = block_vectors * lanes;

  static HWY_INLINE Vector broadcast(uint32_t word) {
    return hn::BitCast(d, hn::Set(hn::Repartition<uint32_t, Tag>(), word));
  }

  static HWY_INLINE Vector subtract_where(hn::Mask<Tag> mask, Vector from, Vector amount) {
    // Only AVX-512 has masked arithmetic. Elsewhere, a blend costs more than an `and`.
    if constexpr (HWY_MAX_BYTES >= 64) return hn::IfThenElse(mask, from - amount, from);
    return from - hn::IfThenElseZero(mask, amount);
  }

  HWY_INLINE void compare_block(size_t offset, size_t first_candidate) {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array would drop a vector's attributes.
    Vector ranks[block_states][block_vectors];
    GPUSPAN_UNROLLED for (auto& row : ranks) {
      GPUSPAN_UNROLLED for (size_t v = 0; v < block_vectors; ++v) row[v] =
          hn::LoadU(d, &worst_ranks_[v * lanes]);
    }
    const auto* theirs = reinterpret_cast<const Rank*>(&codes_[table_.index(first_candidate, 0)]);
    const uint32_t* ours = &own_codes_[offset * table_.classes()];
    for (const uint32_t packed_weight : weights_) {
      const Vector weight = broadcast(packed_weight);
      GPUSPAN_UNROLLED for (auto& row : ranks) {
        const Vector own = broadcast(*ours++);
        GPUSPAN_UNROLLED for (size_t v = 0; v < block_vectors; ++v) {
          row[v] = subtract_where(hn::Eq(hn::LoadU(d, theirs + v * lanes), own), row[v], weight);
        }
      }
      theirs += tile_states;
    }
    GPUSPAN_UNROLLED for (size_t s = 0; s < block_states; ++s) {
      Vector least = ranks[s][0];
      GPUSPAN_UNROLLED for (size_t v = 1; v < block_vectors; ++v) least = hn::Min(least, ranks[s][v]);
      if (HWY_LIKELY(hn::AllFalse(d, hn::Lt(least, hn::Set(d, to_beat_[offset + s]))))) continue;
      std::array<Rank, block_candidates> stored;
      GPUSPAN_UNROLLED for (size_t v = 0; v < block_vectors; ++v)
          hn::StoreU(ranks[s][v], d, &stored[v * lanes]);
      improve(offset + s, first_candidate, stored);
    }
  }

  HWY_NOINLINE void improve(size_t offset, size_t first_candidate,
                            const std::array<Rank, block_candidates>& ranks) {
    Choice& best = best_[states_.begin + offset];
    Rank& to_beat = to_beat_[offset];
    for (size_t i = 0; i < std::min(block_candidates, chains_.size() - first_candidate); ++i) {
      if (ranks[i] >= to_beat) continue;
      const size_t candidate = first_candidate + i;
      best =
          std::min(best, make_choice((ranks[i] - rank_offset) >> chain_bits, chains_[candidate], candidate));
      // An equal rank is a later state and so no better, unless it hides a shorter chain.
      to_beat = static_cast<Rank>(ranks[i] + static_cast<int>(chain_of(best) > saturated_chain));
    }
  }

  const CodedTable& table_;
  const std::vector<Code>& codes_;
  Range states_;
  std::span<const uint32_t> chains_;
  std::span<Choice> best_;
  std::vector<uint32_t> weights_;
  std::vector<uint32_t> own_codes_;  ///< [block][class][state within the block]
  std::vector<Rank> to_beat_;
  std::array<Rank, block_candidates> worst_ranks_{};
};

void search_states(const CodedTable& table, Range states, std::span<const uint32_t> chains,
                   std::span<Choice> best) {
  if (const auto* narrow = std::get_if<0>(&table.codes)) {
    TileSearch(table, *narrow, states, chains, best).run();
  } else {
    TileSearch(table, std::get<1>(table.codes), states, chains, best).run();
  }
}

}  // namespace
}  // namespace gpuspan::suite::adfa::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gpuspan::suite::adfa {
namespace {

HWY_EXPORT(search_states);

class CpuSearcher final : public Searcher {
 public:
  CpuSearcher(const CodedTable& table, int threads) : table_(table), threads_(threads) {}

  void start() override {}

  void search(Range states, std::span<const uint32_t> chains, std::span<Choice> best) override {
    // A task streams the candidates once, so it takes as many states as stay in cache beside them.
    constexpr size_t task_states = 128;
    const size_t tasks =
        std::min(round_up(divide_up(states.size(), task_states), threads_), divide_up(states.size(), 4));
    parallel_for(tasks, threads_, [&](size_t task, int /*worker*/) {
      HWY_DYNAMIC_DISPATCH(search_states)(table_, decompose::even_share(states, tasks, task, 4), chains,
                                          best);
    });
  }

 private:
  const CodedTable& table_;
  int threads_;
};

}  // namespace

std::unique_ptr<Searcher> make_cpu_searcher(const CodedTable& table, int threads) {
  return std::make_unique<CpuSearcher>(table, threads);
}

}  // namespace gpuspan::suite::adfa
#endif
