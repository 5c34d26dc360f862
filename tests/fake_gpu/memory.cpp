#include "fake_gpu/memory.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "fake_gpu/settings.hpp"

namespace fake_gpu {
namespace {

constexpr size_t address_space_bytes = size_t{1} << 38U;
constexpr size_t alignment = 256;

struct Allocation {
  std::byte* memory = nullptr;
  size_t bytes = 0;
  int device = 0;
};

using Allocations = std::map<const std::byte*, Allocation>;

struct State {
  std::mutex mutex;
  std::byte* const addresses = static_cast<std::byte*>(
      mmap(nullptr, address_space_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  size_t addresses_used = 0;  ///< Never reused, so that a stale pointer stays invalid.
  Allocations on_device;
  Allocations pinned;
  std::map<int, size_t> used;
};

State& state() {
  static auto* const only = new State;
  return *only;
}

std::byte* allocate_junk(size_t bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) return nullptr;
  return static_cast<std::byte*>(std::memset(memory, 0x5b, bytes));
}

std::byte* find(const Allocations& allocations, const void* pointer, size_t bytes) {
  const std::scoped_lock lock(state().mutex);
  const auto* address = static_cast<const std::byte*>(pointer);
  const auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  const auto& [start, allocation] = *std::prev(after);
  const size_t offset = address - start;
  return offset <= allocation.bytes && bytes <= allocation.bytes - offset ? allocation.memory + offset
                                                                          : nullptr;
}

bool release(Allocations& allocations, void* pointer) {
  const std::scoped_lock lock(state().mutex);
  const auto node = allocations.extract(static_cast<std::byte*>(pointer));
  if (node.empty()) return false;
  if (&allocations == &state().on_device) state().used[node.mapped().device] -= node.mapped().bytes;
  std::free(node.mapped().memory);
  return true;
}

}  // namespace

void* allocate_device(int device, size_t bytes) {
  const std::scoped_lock lock(state().mutex);
  if (bytes > settings().memory - state().used[device]) return nullptr;
  std::byte* address = state().addresses + state().addresses_used;
  state().addresses_used += (bytes / alignment + 2) * alignment;
  state().used[device] += bytes;
  state().on_device[address] = {allocate_junk(bytes), bytes, device};
  return address;
}

void* allocate_pinned(size_t bytes) {
  const std::scoped_lock lock(state().mutex);
  std::byte* memory = allocate_junk(bytes);
  if (memory != nullptr) state().pinned[memory] = {memory, bytes};
  return memory;
}

bool free_device(void* pointer) { return release(state().on_device, pointer); }
bool free_pinned(void* pointer) { return release(state().pinned, pointer); }

size_t used_bytes(int device) {
  const std::scoped_lock lock(state().mutex);
  return state().used[device];
}

bool is_device_address(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(state().addresses) <
         address_space_bytes;
}

bool is_pinned(const void* pointer, size_t bytes) { return find(state().pinned, pointer, bytes) != nullptr; }

std::byte* behind(const void* pointer, size_t bytes) { return find(state().on_device, pointer, bytes); }

}  // namespace fake_gpu
