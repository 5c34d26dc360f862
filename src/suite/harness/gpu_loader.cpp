#include "suite/harness/gpu_loader.hpp"

#include <dlfcn.h>
#include <glob.h>

#include <cstdlib>
#include <vector>

#include "base/error.hpp"
#include "base/host.hpp"

namespace gpuspan::suite {
namespace {

constexpr std::string_view cuda_major = GPUSPAN_CUDA_MAJOR;

/// Where toolkits and NVIDIA's Python wheels keep their libraries, as glob patterns.
std::vector<std::string> library_folders() {
  std::vector<std::string> folders;
  if (const char* home = std::getenv("CUDA_HOME")) folders.push_back(std::string(home) + "/lib64");
  if (const auto nvcc = find_on_path("nvcc")) folders.push_back(nvcc->parent_path() / "../lib64");
  folders.insert(folders.end(), {GPUSPAN_CUDA_LIBRARY_DIR, "/usr/local/cuda*/lib64"});
  if (const auto python = find_on_path("python3")) {
    folders.push_back(python->parent_path() / "../lib/python3*/site-packages/nvidia/*/lib");
  }
  return folders;
}

/// The dynamic linker's own search comes first. A library stays loaded, and then satisfies the module.
void* load_nvidia_library(const std::string& name) {
  void* library = dlopen(name.c_str(), RTLD_NOW);
  for (const std::string& folder : library_folders()) {
    if (library != nullptr) break;
    glob_t found{};
    if (glob(fmt::format("{}/{}", folder, name).c_str(), 0, nullptr, &found) == 0) {
      library = dlopen(found.gl_pathv[0], RTLD_NOW);
    }
    globfree(&found);
  }
  return library;
}

std::string not_found(const std::string& library) {
  return library + " was not found; add its folder to LD_LIBRARY_PATH";
}

}  // namespace

std::string why_no_gpu() {
  if (cuda_major.empty()) return "this gpuspan was built without CUDA";
  const std::string name = fmt::format("libcudart.so.{}", cuda_major);
  void* runtime = load_nvidia_library(name);
  if (runtime == nullptr) return not_found(name);
  int count = 0;
  const int status = reinterpret_cast<int (*)(int*)>(dlsym(runtime, "cudaGetDeviceCount"))(&count);
  if (status == 0 && count > 0) return "";
  if (!has_nvidia_hardware()) return "no NVIDIA GPU is fitted";
  return reinterpret_cast<const char* (*)(int)>(dlsym(runtime, "cudaGetErrorString"))(status);
}

std::unique_ptr<Backend> load_gpu_backend(int rank_on_host, const Tuning& tuning) {
  const std::string cublas = fmt::format("libcublas.so.{}", cuda_major);
  if (load_nvidia_library(cublas) == nullptr) throw Error(ExitStatus::machine_lacks, not_found(cublas));
  void* module = dlopen((install_prefix() / "lib/libgpuspan-suite-cuda.so").c_str(), RTLD_NOW);
  if (module == nullptr) fail(ExitStatus::machine_lacks, "cannot load the CUDA back end: {}", dlerror());
  const auto make =
      reinterpret_cast<decltype(&gpuspan_make_cuda_backend)>(dlsym(module, "gpuspan_make_cuda_backend"));
  return std::unique_ptr<Backend>(make(rank_on_host, tuning));
}

}  // namespace gpuspan::suite
