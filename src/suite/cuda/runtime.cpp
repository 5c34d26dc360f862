#include "suite/cuda/runtime.hpp"

#include <cmath>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "record/recorder.hpp"
#include "suite/harness/pulse.hpp"

namespace gpuspan::suite::cuda {

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  const bool lacks = status == cudaErrorMemoryAllocation || status == cudaErrorNoKernelImageForDevice;
  fail(lacks ? ExitStatus::machine_lacks : ExitStatus::check_failed, "CUDA failed ({}): {}", doing,
       cudaGetErrorString(status));
}

void* allocate_device(size_t bytes) {
  void* memory = nullptr;
  if (bytes > 0) check(cudaMalloc(&memory, bytes), "allocating GPU memory");
  return memory;
}

void* allocate_pinned(size_t bytes) {
  void* memory = nullptr;
  if (bytes > 0) check(cudaHostAlloc(&memory, bytes, cudaHostAllocDefault), "allocating pinned memory");
  pulse::tick();
  return memory;
}

Event::Event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "making an event");
  event_.reset(event);
}

bool Event::has_happened() const {
  const cudaError_t status = cudaEventQuery(handle());
  if (status != cudaErrorNotReady) check(status, "waiting for the GPU");
  return status == cudaSuccess;
}

void Event::wait() const {
  check(cudaEventSynchronize(handle()), "waiting for the GPU");
  pulse::tick();
}

Device::Device(int index, const Tuning& tuning) : index_(index), tuning_(tuning) {
  check(cudaSetDevice(index), "opening the GPU");
}

int Device::attribute(cudaDeviceAttr which) const {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, index_), "asking about the GPU");
  return value;
}

void Device::require_memory(size_t bytes) const {
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "asking about the GPU");
  if (bytes <= free) return;
  fail(ExitStatus::bad_input,
       "this size needs {} of GPU memory, and the limit on GPU {} is the {} that is free",
       format_bytes(static_cast<double>(bytes)), index_, format_bytes(static_cast<double>(free)));
}

void Device::enqueue(cudaStream_t stream, const char* name, trace::GpuOperation operation,
                     const std::function<void()>& work) {
  if (!record::is_recording()) {
    work();
    return;
  }
  operation.name = record::intern(name);
  operation.device = index_;
  Timed timed{operation};
  check(cudaEventRecord(timed.start.handle(), stream), name);
  work();
  check(cudaEventRecord(timed.end.handle(), stream), name);
  timed_.push_back(std::move(timed));
}

void Device::record_operations() {
  // An event on an idle GPU is an instant that is known in both clocks, to a few microseconds.
  const Event anchor(cudaEventDefault);
  check(cudaDeviceSynchronize(), "timing the GPU");
  check(cudaEventRecord(anchor.handle(), nullptr), "timing the GPU");
  anchor.wait();
  const int64_t anchor_ns = now_ns();
  const auto host_time_ns = [&](const Event& event) {
    float before_ms = 0;
    check(cudaEventElapsedTime(&before_ms, event.handle(), anchor.handle()), "timing the GPU");
    return anchor_ns - std::llround(double{before_ms} * 1e6);
  };
  for (Timed& timed : timed_) {
    timed.operation.start_ns = host_time_ns(timed.start);
    timed.operation.end_ns = host_time_ns(timed.end);
    record::add(timed.operation);
  }
  timed_.clear();
}

Stream::Stream(Device& device) : device_(device), id_(device.next_stream_id()) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "making a stream");
  stream_.reset(stream);
}

void Stream::mark(const Event& event) const {
  check(cudaEventRecord(event.handle(), handle()), "ordering streams");
}

void Stream::wait_for(const Event& event) const {
  check(cudaStreamWaitEvent(handle(), event.handle(), 0), "ordering streams");
}

void Stream::follow(const Stream& other) const {
  other.mark(other.position_);
  wait_for(other.position_);
}

void Stream::wait() const {
  check(cudaStreamSynchronize(handle()), "waiting for the GPU");
  pulse::tick();
}

void Stream::copy(trace::GpuKind kind, void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  const bool up = kind == trace::GpuKind::copy_to_device;
  const char* name = up ? "upload" : "download";
  device_.enqueue(handle(), name, {.bytes = bytes, .stream = id_, .kind = kind}, [&] {
    check(cudaMemcpyAsync(to, from, bytes, up ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost, handle()),
          name);
  });
}

void Stream::upload(void* to, const void* from, size_t bytes) {
  copy(trace::GpuKind::copy_to_device, to, from, bytes);
}
void Stream::download(void* to, const void* from, size_t bytes) {
  copy(trace::GpuKind::copy_to_host, to, from, bytes);
}

void Stream::fill(void* to, int byte, size_t bytes) {
  if (bytes > 0) run("fill", [&] { check(cudaMemsetAsync(to, byte, bytes, handle()), "fill"); });
}

void Stream::run(const char* name, const std::function<void()>& work) {
  device_.enqueue(handle(), name, {.stream = id_}, work);
}

}  // namespace gpuspan::suite::cuda
