// Preloaded, this makes MPI take the stand-in's device pointers in sends and receives, and say so.
// Like a real CUDA-aware MPI, it does not wait for any stream.

#include <dlfcn.h>
#include <mpi.h>

#include <cstdio>
#include <mutex>

#include "fake_gpu/memory.hpp"

namespace {

void* reachable(const void* data, int bytes) {
  if (!fake_gpu::is_device_address(data)) return const_cast<void*>(data);
  static std::once_flag once;
  std::call_once(once, [] { std::fputs("fake_gpu: MPI was given a device pointer\n", stderr); });
  return fake_gpu::behind(data, bytes);
}

}  // namespace

extern "C" int MPIX_Query_cuda_support() { return 1; }  // NOLINT(readability-identifier-naming)

int MPI_Isend(const void* data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request* request) {
  const auto next = reinterpret_cast<decltype(&MPI_Isend)>(dlsym(RTLD_NEXT, __func__));
  return next(reachable(data, count), count, type, peer, tag, comm, request);
}

int MPI_Recv(void* data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Status* status) {
  const auto next = reinterpret_cast<decltype(&MPI_Recv)>(dlsym(RTLD_NEXT, __func__));
  return next(reachable(data, count), count, type, peer, tag, comm, status);
}
