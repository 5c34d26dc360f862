#include "suite/harness/parallel.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <exception>

#include "base/range.hpp"
#include "suite/harness/pulse.hpp"

namespace gpuspan::suite {
namespace {

template <typename Byte, typename Action>
void for_each_piece(std::span<Byte> data, int threads, Action action) {
  constexpr size_t piece = size_t{4} << 20U;
  parallel_for(divide_up(data.size(), piece), threads, [&](size_t index, int /*worker*/) {
    action(index, data.subspan(index * piece, std::min(piece, data.size() - index * piece)));
  });
}

}  // namespace

void parallel_for(size_t count, int threads, const std::function<void(size_t, int)>& task) {
  std::atomic<size_t> next_index{0};
  std::atomic<int> next_worker{0};
  std::exception_ptr failure;
  // The team keeps one size, since the OpenMP runtime ends and restarts threads when it changes.
#pragma omp parallel num_threads(threads) if (count > 1)
  try {
    const int worker = next_worker++;
    for (size_t index = next_index++; index < count; index = next_index++) {
      task(index, worker);
      pulse::tick();
    }
  } catch (...) {
    next_index = count;
#pragma omp critical
    if (!failure) failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

uint64_t fingerprint(std::span<const std::byte> data, int threads) {
  std::atomic<uint64_t> total{0};
  for_each_piece(data, threads, [&](size_t index, std::span<const std::byte> piece) {
    total += XXH3_64bits_withSeed(piece.data(), piece.size(), index);
  });
  return total;
}

void spoil(std::span<std::byte> data, int threads) {
  for_each_piece(data, threads, [](size_t /*index*/, std::span<std::byte> piece) {
    std::ranges::fill(piece, std::byte{0x7f});
  });
}

}  // namespace gpuspan::suite
