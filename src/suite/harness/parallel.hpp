#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace gpuspan::suite {

/// Runs `task(index, worker)` for each index below `count`, handed out in order to workers numbered below
/// `threads`. Each finished task counts as progress. The first exception is rethrown.
void parallel_for(size_t count, int threads, const std::function<void(size_t, int)>& task);

/// A hash that does not depend on the number of threads.
uint64_t fingerprint(std::span<const std::byte> data, int threads);

/// Overwrites an answer with bytes that are no right answer, so that a repetition cannot inherit one.
void spoil(std::span<std::byte> data, int threads);

}  // namespace gpuspan::suite
