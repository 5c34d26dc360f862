#pragma once

// A device pointer is an address that the host cannot touch. Behind it is an ordinary allocation of exactly
// its size, which AddressSanitizer guards, and which starts full of junk.

#include <cstddef>

namespace fake_gpu {

/// Null if the device is full.
void* allocate_device(int device, size_t bytes);
void* allocate_pinned(size_t bytes);
/// False if `pointer` is not the start of such an allocation.
bool free_device(void* pointer);
bool free_pinned(void* pointer);

size_t used_bytes(int device);
bool is_device_address(const void* pointer);
bool is_pinned(const void* pointer, size_t bytes);

/// The memory behind `bytes` at a device pointer, or null if they do not lie within one allocation.
std::byte* behind(const void* pointer, size_t bytes);

}  // namespace fake_gpu
