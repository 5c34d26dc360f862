#include "fake_gpu/fibres.hpp"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <mutex>
#include <numeric>
#include <random>
#include <span>
#include <vector>

namespace fake_gpu {

ThreadPlace current_place;  // NOLINT(bugprone-throwing-static-initialization): dim3 does not throw.

namespace {

namespace context = boost::context;

constexpr unsigned warp_lanes = 32;

enum class State { ready, at_warp_barrier, at_block_barrier, finished };

struct Thread {
  context::fiber own;
  context::fiber scheduler;
  uint3 place{};
  unsigned lane = 0;
  State state = State::ready;
  uint64_t value = 0;  ///< What it gives in an exchange.
  uint64_t received = 0;
  unsigned source_lane = 0;
};

Thread* running = nullptr;

void yield(State state) {
  running->state = state;
  Thread& self = *running;
  self.scheduler = std::move(self.scheduler).resume();
}

uint3 place_in(dim3 size, unsigned index) {
  return {index % size.x, index / size.x % size.y, index / size.x / size.y};
}

bool all_are(std::span<Thread> threads, State state) {
  return std::ranges::any_of(threads, [&](const Thread& t) { return t.state == state; }) &&
         std::ranges::all_of(threads,
                             [&](const Thread& t) { return t.state == state || t.state == State::finished; });
}

class BlockRunner {
 public:
  BlockRunner(dim3 size, uint64_t seed) : threads_(size_t{size.x} * size.y * size.z), random_(seed) {
    for (unsigned i = 0; i < threads_.size(); ++i) {
      threads_[i].place = place_in(size, i);
      threads_[i].lane = i % warp_lanes;
    }
    for (size_t first = 0; first < threads_.size(); first += warp_lanes) {
      warps_.push_back(
          std::span(threads_).subspan(first, std::min<size_t>(warp_lanes, threads_.size() - first)));
    }
  }

  bool run(const std::function<void()>& body) {
    for (Thread& thread : threads_) start(thread, body);
    // A warp that runs as far as it can is what exposes a missing barrier; short turns expose the rest.
    const size_t turn = random_() % 2 == 0 ? SIZE_MAX : 1 + random_() % 16;
    for (bool moved = true; moved;) {
      moved = false;
      std::ranges::shuffle(warps_, random_);
      for (const std::span<Thread> warp : warps_) {
        for (size_t step = 0; step < turn && advance(warp); ++step) moved = true;
      }
      if (all_are(threads_, State::at_block_barrier)) release(threads_);
    }
    return all_are(threads_, State::finished);
  }

 private:
  void start(Thread& thread, const std::function<void()>& body) {
    thread.state = State::ready;
    thread.own = context::fiber(std::allocator_arg, stacks_, [&](context::fiber&& scheduler) {
      thread.scheduler = std::move(scheduler);
      body();
      thread.state = State::finished;
      return std::move(thread.scheduler);
    });
  }

  static void release(std::span<Thread> threads) {
    for (Thread& thread : threads) {
      if (thread.state != State::finished) thread.state = State::ready;
    }
  }

  /// Runs each lane to its next barrier. False if none could run.
  bool advance(std::span<Thread> warp) {
    bool moved = false;
    const auto order = static_cast<unsigned>(random_());
    for (unsigned i = 0; i < warp_lanes; ++i) {
      const unsigned lane = (i * (order >> 8U | 1U) + order) % warp_lanes;
      if (lane >= warp.size() || warp[lane].state != State::ready) continue;
      running = &warp[lane];
      current_place.thread = running->place;
      warp[lane].own = std::move(warp[lane].own).resume();
      moved = true;
    }
    if (all_are(warp, State::at_warp_barrier)) {
      for (Thread& thread : warp) thread.received = warp[thread.source_lane % warp.size()].value;
      release(warp);
    }
    return moved;
  }

  context::pooled_fixedsize_stack stacks_{size_t{128} << 10U};
  std::vector<Thread> threads_;
  std::vector<std::span<Thread>> warps_;
  std::minstd_rand random_;
};

}  // namespace

bool run_grid(dim3 grid, dim3 block, uint64_t seed, const std::function<void()>& body) {
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  std::vector<unsigned> blocks(size_t{grid.x} * grid.y * grid.z);
  std::iota(blocks.begin(), blocks.end(), 0);
  std::ranges::shuffle(blocks, std::minstd_rand(seed));
  BlockRunner runner(block, seed);
  return std::ranges::all_of(blocks, [&](unsigned index) {
    current_place = {{}, place_in(grid, index), block, grid};
    return runner.run(body);
  });
}

void wait_for_block() { yield(State::at_block_barrier); }

uint64_t exchange_in_warp(uint64_t value, unsigned source_lane) {
  running->value = value;
  running->source_lane = source_lane;
  yield(State::at_warp_barrier);
  return running->received;
}

unsigned lane_in_warp() { return running->lane; }

}  // namespace fake_gpu
