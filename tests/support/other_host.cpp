// Preloaded, this makes each rank of a job look as if it ran on a host of its own, "host-RANK", whose
// trace clock is RANK * 5 seconds ahead and runs RANK parts in 1,000 fast.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <initializer_list>
#include <string_view>

namespace {

int64_t own_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK"}) {
    if (const char* value = std::getenv(name)) return std::strtol(value, nullptr, 10);
  }
  return 0;
}

/// MPI needs the true name in order to work.
bool is_gpuspan(const void* caller) {
  Dl_info where{};
  if (dladdr(caller, &where) == 0) return false;
  const std::string_view file(where.dli_fname);
  return file.substr(file.rfind('/') + 1).find("gpuspan") != std::string_view::npos;
}

}  // namespace

int gethostname(char* name, size_t length) noexcept {
  if (!is_gpuspan(__builtin_return_address(0))) {
    return reinterpret_cast<decltype(&gethostname)>(dlsym(RTLD_NEXT, __func__))(name, length);
  }
  std::snprintf(name, length, "host-%ld", own_rank());
  return 0;
}

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static const auto real = reinterpret_cast<decltype(&clock_gettime)>(dlsym(RTLD_NEXT, __func__));
  static const int64_t rank = own_rank();
  const int result = real(clock, time);
  if (clock != CLOCK_BOOTTIME) return result;
  constexpr int64_t second = 1'000'000'000;
  int64_t ns = time->tv_sec * second + time->tv_nsec;
  ns += rank * (5 * second + ns / 1000);
  *time = {ns / second, ns % second};
  return result;
}
