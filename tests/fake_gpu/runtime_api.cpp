// The part of the CUDA runtime that gpuspan uses.

#include <cstring>
#include <memory>
#include <vector>

#include "fake_gpu/kernels.hpp"
#include "fake_gpu/memory.hpp"
#include "fake_gpu/settings.hpp"
#include "fake_gpu/stream.hpp"

using namespace fake_gpu;

namespace {

constexpr int multiprocessors = 2;

thread_local int current_device = 0;

struct LaunchShape {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
};
thread_local LaunchShape pushed_shape;  // NOLINT(bugprone-throwing-static-initialization): as dim3.

/// Injected and sticky errors come before a call's own.
template <typename Body>
cudaError_t api(const char* name, Body body) {
  if (is_told_to_fail(name)) fault(cudaErrorLaunchFailure, std::string("injected fault in ") + name);
  if (sticky_error() != cudaSuccess) return sticky_error();
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return sticky_error();
  } else {
    return body();
  }
}

cudaError_t success_if(bool condition, cudaError_t otherwise = cudaErrorInvalidValue) {
  return condition ? cudaSuccess : otherwise;
}

bool has_happened(cudaEvent_t event) {
  return !event->moment.valid() ||
         event->moment.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

cudaError_t upload(std::byte* to, const std::byte* from, size_t bytes, CUstream_st& stream) {
  // Pageable memory is read before the call returns, and pinned memory only when the copy runs.
  auto staged = std::make_shared<std::vector<std::byte>>();
  if (!is_pinned(from, bytes)) staged->assign(from, from + bytes);
  stream.enqueue_paced(settings().copy_us,
                       [=] { std::memcpy(to, staged->empty() ? from : staged->data(), bytes); });
  return cudaSuccess;
}

cudaError_t download(std::byte* to, const std::byte* from, size_t bytes, CUstream_st& stream) {
  stream.enqueue_paced(settings().copy_us, [=] {
    std::memcpy(to, from, bytes);
    if (settings().corrupt) *to ^= std::byte{1};
  });
  if (!is_pinned(to, bytes)) stream.mark().wait();
  return sticky_error();
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-*): these are CUDA's names.
extern "C" {

void** __cudaRegisterFatBinary(void* /*image*/) {
  static void* handle = nullptr;
  return &handle;
}
void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}
void __cudaUnregisterFatBinary(void** /*handle*/) {}

void __cudaRegisterFunction(void** /*handle*/, const char* stub, char* /*symbol*/, const char* name,
                            int /*limit*/, uint3* /*thread*/, uint3* /*block*/, dim3* /*block_size*/,
                            dim3* /*grid_size*/, int* /*warp*/) {
  name_stub(stub, name);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  pushed_shape = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, void* stream) {
  *grid = pushed_shape.grid;
  *block = pushed_shape.block;
  *shared_bytes = pushed_shape.shared_bytes;
  *static_cast<cudaStream_t*>(stream) = pushed_shape.stream;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* stub) {
  *kernel = stub;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  return api(__func__, [&] {
    return shared_bytes > 0 ? cudaErrorNotSupported : launch(stub, grid, block, arguments, stream);
  });
}

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorInvalidDeviceFunction: return "invalid device function";
    case cudaErrorNoDevice: return "no CUDA-capable device is detected";
    case cudaErrorLaunchFailure: return "unspecified launch failure";
    default: return "an error that the stand-in has no words for";
  }
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = settings().devices;
  return success_if(*count > 0, cudaErrorNoDevice);
}

cudaError_t cudaSetDevice(int device) {
  return api(__func__, [&] {
    if (device < 0 || device >= settings().devices) return cudaErrorInvalidDevice;
    current_device = device;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {};
  std::string_view("Stand-in, not a GPU").copy(properties->name, sizeof properties->name - 1);
  properties->uuid.bytes[0] = static_cast<char>(device);
  properties->multiProcessorCount = multiprocessors;
  return success_if(device >= 0 && device < settings().devices, cudaErrorInvalidDevice);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  *value = attribute == cudaDevAttrMultiProcessorCount ? multiprocessors : 2;
  return success_if(
      attribute == cudaDevAttrMultiProcessorCount || attribute == cudaDevAttrSingleToDoublePrecisionPerfRatio,
      cudaErrorNotSupported);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*stub*/, int /*threads*/,
                                                          size_t /*shared_bytes*/) {
  return api(__func__, [&] { *blocks = 2; });
}

cudaError_t cudaDeviceSynchronize() { return api(__func__, synchronise_all_streams); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return api(__func__, [&] {
    *total = settings().memory;
    *free = *total - used_bytes(current_device);
  });
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return api(__func__, [&] {
    *pointer = allocate_device(current_device, bytes);
    return success_if(*pointer != nullptr, cudaErrorMemoryAllocation);
  });
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return api(__func__, [&] {
    *pointer = allocate_pinned(bytes);
    return success_if(*pointer != nullptr, cudaErrorMemoryAllocation);
  });
}

cudaError_t cudaFree(void* pointer) {
  synchronise_all_streams();
  return success_if(pointer == nullptr || free_device(pointer));
}

cudaError_t cudaFreeHost(void* pointer) {
  synchronise_all_streams();
  return success_if(pointer == nullptr || free_pinned(pointer));
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return api(__func__, [&] {
    if (bytes == 0) return cudaSuccess;
    const bool is_upload = kind == cudaMemcpyHostToDevice;
    if (!is_upload && kind != cudaMemcpyDeviceToHost) return cudaErrorNotSupported;
    const void* host = is_upload ? from : to;
    std::byte* device = behind(is_upload ? to : from, bytes);
    if (device == nullptr || is_device_address(host) || is_pinned(host, 1) != is_pinned(host, bytes))
      return cudaErrorInvalidValue;
    return is_upload ? upload(device, static_cast<const std::byte*>(from), bytes, stream_of(stream))
                     : download(static_cast<std::byte*>(to), device, bytes, stream_of(stream));
  });
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream) {
  return api(__func__, [&] {
    std::byte* memory = behind(to, bytes);
    if (memory != nullptr) stream_of(stream).enqueue_paced(0, [=] { std::memset(memory, byte, bytes); });
    return success_if(memory != nullptr);
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return api(__func__, [&] {
    if (flags == cudaStreamNonBlocking) *stream = new CUstream_st;
    return success_if(flags == cudaStreamNonBlocking, cudaErrorNotSupported);
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return api(__func__, [&] { stream_of(stream).mark().wait(); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return api(__func__, [&] {
    if (event->moment.valid()) stream_of(stream).enqueue([moment = event->moment] { moment.wait(); });
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return api(__func__, [&] { *event = new CUevent_st{(flags & cudaEventDisableTiming) == 0}; });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return api(__func__, [&] { event->moment = stream_of(stream).mark(); });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return api(__func__, [&] { return success_if(has_happened(event), cudaErrorNotReady); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return api(__func__, [&] {
    if (event->moment.valid()) event->moment.wait();
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return api(__func__, [&] {
    if (!start->is_timed || !end->is_timed || !start->moment.valid() || !end->moment.valid()) {
      return cudaErrorInvalidResourceHandle;
    }
    if (!has_happened(start) || !has_happened(end)) return cudaErrorNotReady;
    *milliseconds = std::chrono::duration<float, std::milli>(end->moment.get() - start->moment.get()).count();
    return cudaSuccess;
  });
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-*)
