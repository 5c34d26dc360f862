// The suite's CUDA back ends beside their peers and their targets for an H100.
// The argument is mm, nw or adfa, or one of those with "-sweep" to try each kernel variant.

#include <cublasXt.h>
#include <cuda_runtime_api.h>

#include <cmath>
#include <memory>

#include "base/random.hpp"
#include "base/units.hpp"
#include "comparison.hpp"

namespace gpuspan::benchmark {
namespace {

void check(int status, const char* call) {
  if (status != 0) throw std::runtime_error(fmt::format("{} failed with status {}", call, status));
}

nlohmann::json bench_gpu(const Words& arguments) {
  return bench(arguments + Words{"--device", "gpu", "--ranks", "1"});
}

using Matrix = std::unique_ptr<double, cudaError_t (*)(void*)>;

Matrix pinned_matrix(size_t elements) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, elements * sizeof(double), cudaHostAllocDefault), "cudaHostAlloc");
  Matrix matrix(static_cast<double*>(memory), cudaFreeHost);
  // As many significant bits as the suite's values have, since a GPU's clock depends on its data.
  for (size_t i = 0; i < elements; ++i)
    matrix.get()[i] = static_cast<double>(static_cast<int64_t>(mix(i)) >> 44);
  return matrix;
}

Matrix device_copy(const Matrix& host, size_t elements) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, elements * sizeof(double)), "cudaMalloc");
  check(cudaMemcpy(memory, host.get(), elements * sizeof(double), cudaMemcpyHostToDevice), "cudaMemcpy");
  return {static_cast<double*>(memory), cudaFree};
}

double resident_seconds(int n) {
  const size_t elements = static_cast<size_t>(n) * n;
  const Matrix host = pinned_matrix(elements);
  const std::array<Matrix, 3> abc{device_copy(host, elements), device_copy(host, elements),
                                  device_copy(host, elements)};
  const double one = 1;
  const double zero = 0;
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle), "cublasCreate");
  double best = INFINITY;
  for (const cublasOperation_t b_layout : {CUBLAS_OP_N, CUBLAS_OP_T}) {
    best = std::min(best, median_seconds([&] {
                      check(cublasDgemm(handle, CUBLAS_OP_N, b_layout, n, n, n, &one, abc[0].get(), n,
                                        abc[1].get(), n, &zero, abc[2].get(), n),
                            "cublasDgemm");
                      check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
                    }));
  }
  cublasDestroy(handle);
  return best;
}

double streamed_seconds(size_t n) {
  const Matrix operand = pinned_matrix(n * n);
  const Matrix c = pinned_matrix(n * n);
  const double one = 1;
  const double zero = 0;
  cublasXtHandle_t handle = nullptr;
  int device = 0;
  check(cublasXtCreate(&handle), "cublasXtCreate");
  check(cublasXtDeviceSelect(handle, 1, &device), "cublasXtDeviceSelect");
  double best = INFINITY;
  for (const int block : {8192, 8192, 16384}) {  // The first is also the warm-up.
    check(cublasXtSetBlockDim(handle, block), "cublasXtSetBlockDim");
    best = std::min(best, seconds_of([&] {
                      check(cublasXtDgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, operand.get(), n,
                                          operand.get(), n, &zero, c.get(), n),
                            "cublasXtDgemm");
                    }));
  }
  cublasXtDestroy(handle);
  return best;
}

void add_rate(Scoreboard& board, const std::string& title, const nlohmann::json& run,
              const std::string& against, double rate, double target) {
  const std::string unit = run["unit"];
  const double ratio = run["rate"].get<double>() / rate;
  board.add(title, format_rate(run["rate"], unit), against + ", " + format_rate(rate, unit), ratio,
            target > 0 ? fmt::format("{}", target) : "", ratio >= target);
}

void sweep(Scoreboard& board, const Words& problem, const Words& variants) {
  const double usual_rate = bench_gpu(problem)["rate"];
  for (const std::string& variant : variants) {
    add_rate(board, variant, bench_gpu(problem + Words{"--tune", variant}), "the default", usual_rate, 0);
  }
}

void run_part(Scoreboard& board, const std::string& part) {
  const Words proteins{"nw", "--size", "4200"};
  const Words long_pair{"nw", "--wavefront", "--size", "1000000"};
  const Words states{"adfa", "--size", "200000"};
  if (part == "mm") {
    constexpr int order = 32768;
    const double work = 2 * std::pow(order, 3);
    const nlohmann::json run = bench_gpu({"mm", "--size", std::to_string(order)});
    add_rate(board, "`mm`, double, order 32768", run, "cuBLAS, resident", work / resident_seconds(order),
             0.9);
    add_rate(board, "`mm`, double, order 32768", run, "cuBLASXt", work / streamed_seconds(order), 1);
  } else if (part == "nw") {
    add_rate(board, "`nw`, 4200 proteins", bench_gpu(proteins), "the target", 4e12, 1);
    add_rate(board, "`nw`, one pair of 1,000,000", bench_gpu(long_pair), "the all-pairs target", 4e12, 0);
  } else if (part == "adfa") {
    add_rate(board, "`adfa`, 200000 states", bench_gpu(states), "the target", 50e9, 1);
  } else if (part == "mm-sweep") {
    sweep(board, {"mm", "--size", "24576", "--repetitions", "2"},
          {"mm_panel=1024", "mm_panel=1024,mm_tail=6", "mm_panel=4096,mm_tail=2", "mm_tail=2", "mm_tail=3"});
  } else if (part == "nw-sweep") {
    sweep(board, proteins,
          {"nw_rows=8", "nw_rows=12", "nw_warps=4", "nw_warps=6", "nw_item=8192", "nw_item=131072"});
    sweep(board, long_pair, {"nw_block=128", "nw_block=512", "nw_block=1024"});
  } else if (part == "adfa-sweep") {
    sweep(board, states, {"adfa_span=128", "adfa_span=256", "adfa_span=512", "adfa_span=4096"});
  } else {
    throw std::runtime_error("give one of mm, nw, adfa, mm-sweep, nw-sweep and adfa-sweep");
  }
}

}  // namespace
}  // namespace gpuspan::benchmark

int main(int argc, char** argv) try {
  gpuspan::benchmark::Scoreboard board;
  gpuspan::benchmark::run_part(board, argc == 2 ? argv[1] : "");
  return board.exit_status();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
