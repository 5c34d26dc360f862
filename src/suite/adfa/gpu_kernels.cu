#include "suite/adfa/gpu_kernels.hpp"

// std::array's members are not device functions, and profilers and tests find kernels by their names.
// NOLINTBEGIN(modernize-avoid-c-arrays,misc-use-internal-linkage)
namespace gpuspan::suite::adfa::gpu {
namespace {

// The search is tiled as a matrix product is. A thread holds 8 states by 4 words of candidates, and a block
// is 16 by 16 threads.
constexpr unsigned side_threads = 16;
constexpr unsigned thread_states = block_states / side_threads;
constexpr unsigned thread_words = 4;
constexpr unsigned block_words = side_threads * thread_words;
constexpr unsigned staged_classes = 32;

/// Whether two codes differ is min(theirs - ours, 1), which is one instruction on a word of them.
template <typename Code>
struct Word {
  static constexpr unsigned codes = 4 / sizeof(Code);
  static constexpr uint32_t ones = codes == 2 ? 0x10001U : 1U;

  static __device__ uint32_t negated(Code code) { return static_cast<Code>(0U - code) * ones; }
  static __device__ uint32_t differs(uint32_t theirs, uint32_t negated_ours) {
    return codes == 2 ? __viaddmin_u16x2(theirs, negated_ours, ones)
                      : __viaddmin_u32(theirs, negated_ours, ones);
  }
  static __device__ uint32_t part(uint32_t word, unsigned index) {
    return static_cast<Code>(word >> (16 * index));
  }
};

struct Staged {
  uint4 ours[staged_classes][block_states / 4];
  uint4 theirs[staged_classes][block_words / 4];
  uint32_t weights[staged_classes];
};

template <typename Code>
__device__ const Code* code_of(const SearchParameters& p, uint32_t state, uint32_t byte_class) {
  return static_cast<const Code*>(p.codes) +
         (size_t{state / tile_states} * p.classes + byte_class) * tile_states + state % tile_states;
}

template <typename Code>
__device__ void stage(const SearchParameters& p, uint32_t first_state, uint32_t first_candidate,
                      uint32_t first_class, uint32_t classes, Staged& staged) {
  const unsigned own = threadIdx.x % block_states;
  const Code* ours = code_of<Code>(p, min(first_state + own, p.end_state - 1), first_class);
  for (unsigned c = threadIdx.x / block_states; c < classes; c += block_threads / block_states) {
    reinterpret_cast<uint32_t*>(staged.ours[c])[own] = Word<Code>::negated(ours[size_t{c} * tile_states]);
  }
  for (unsigned c = threadIdx.x / side_threads; c < classes; c += side_threads) {
    staged.theirs[c][threadIdx.x % side_threads] = reinterpret_cast<const uint4*>(
        code_of<Code>(p, first_candidate, first_class + c))[threadIdx.x % side_threads];
  }
  if (threadIdx.x < classes) staged.weights[threadIdx.x] = p.weights[first_class + threadIdx.x];
}

using Differences = uint32_t[thread_states][thread_words];

template <typename Code>
__device__ void accumulate(const Staged& staged, uint32_t classes, Differences& differences) {
#pragma unroll 4
  for (unsigned c = 0; c < classes; ++c) {
    const uint4 low = staged.ours[c][threadIdx.x / side_threads * 2];
    const uint4 high = staged.ours[c][threadIdx.x / side_threads * 2 + 1];
    const uint4 words = staged.theirs[c][threadIdx.x % side_threads];
    const uint32_t ours[thread_states]{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
    const uint32_t theirs[thread_words]{words.x, words.y, words.z, words.w};
    const uint32_t weight = staged.weights[c];
#pragma unroll
    for (unsigned s = 0; s < thread_states; ++s) {
#pragma unroll
      // A sum is at most 256, so one half of a word never carries into the other.
      for (unsigned w = 0; w < thread_words; ++w)
        differences[s][w] += weight * Word<Code>::differs(theirs[w], ours[s]);
    }
  }
}

__device__ Choice lesser(Choice a, Choice b) { return a < b ? a : b; }

template <typename Code>
__device__ void keep_best(const SearchParameters& p, uint32_t first_candidate, const Differences& differences,
                          Choice (&best)[thread_states]) {
  constexpr unsigned codes = Word<Code>::codes;
#pragma unroll
  for (unsigned i = 0; i < thread_words * codes; ++i) {
    const uint32_t candidate = first_candidate + threadIdx.x % side_threads * thread_words * codes + i;
    if (candidate >= p.candidates) continue;
    const uint32_t chain = p.chains[candidate];
#pragma unroll
    for (unsigned s = 0; s < thread_states; ++s) {
      best[s] = lesser(best[s],
                       make_choice(Word<Code>::part(differences[s][i / codes], i % codes), chain, candidate));
    }
  }
}

}  // namespace

template <typename Code>
__global__ void __launch_bounds__(block_threads, 2) search_defaults(SearchParameters p) {
  __shared__ Staged staged;
  const uint32_t first_state = p.first_state + blockIdx.y * block_states;
  const uint32_t end_candidate = min(p.candidates, (blockIdx.x + 1) * p.span);
  Choice best[thread_states];
#pragma unroll
  for (Choice& choice : best) choice = no_choice;

  for (uint32_t candidate = blockIdx.x * p.span; candidate < end_candidate;
       candidate += block_words * Word<Code>::codes) {
    Differences differences{};
    for (uint32_t first_class = 0; first_class < p.classes; first_class += staged_classes) {
      const uint32_t classes = min(p.classes - first_class, uint32_t{staged_classes});
      __syncthreads();
      stage<Code>(p, first_state, candidate, first_class, classes, staged);
      __syncthreads();
      accumulate<Code>(staged, classes, differences);
    }
    keep_best<Code>(p, candidate, differences, best);
  }

#pragma unroll
  for (unsigned s = 0; s < thread_states; ++s) {
    for (int distance = side_threads / 2; distance > 0; distance /= 2) {
      best[s] = lesser(best[s], __shfl_xor_sync(0xffffffffU, best[s], distance));
    }
    const uint32_t state = first_state + threadIdx.x / side_threads * thread_states + s;
    if (threadIdx.x % side_threads == 0 && state < p.end_state) {
      atomicMin(reinterpret_cast<unsigned long long*>(p.best + state),
                static_cast<unsigned long long>(best[s]));
    }
  }
}

SearchKernel search_kernel(bool wide_codes) {
  return wide_codes ? search_defaults<uint32_t> : search_defaults<uint16_t>;
}

}  // namespace gpuspan::suite::adfa::gpu
// NOLINTEND(modernize-avoid-c-arrays,misc-use-internal-linkage)
