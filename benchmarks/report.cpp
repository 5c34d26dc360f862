// `gpuspan report`, as a whole command, beside HolisticTraceAnalysis and on generated traces of up to 5 GB.

#include <fmt/os.h>

#include "base/random.hpp"
#include "base/units.hpp"
#include "comparison.hpp"

namespace gpuspan::benchmark {
namespace {

test::Finished succeed(const Words& command) {
  test::Finished finished = test::run(command);
  if (finished.status != 0) throw std::runtime_error(command[0] + " failed: " + finished.error);
  return finished;
}

/// Seconds; sets the peak memory.
double time_report(const std::string& trace, double& peak_bytes) {
  return seconds_of([&] {
    peak_bytes =
        static_cast<double>(succeed({test::installed("bin/gpuspan"), "report", trace}).peak_memory_bytes);
  });
}

void against_hta(Scoreboard& board, const std::string& trace) {
  double our_bytes = 0;
  double their_bytes = 0;
  const auto theirs = [&] {
    const test::Finished finished = succeed({"python3", GPUSPAN_PEER_HTA, trace});
    their_bytes = static_cast<double>(finished.peak_memory_bytes);
    return std::stod(finished.out.substr(finished.out.rfind('\n', finished.out.size() - 2) + 1));
  };
  board.compare(
      "V100 DDP trace, 54 MB, time", 1, "", [&] { return time_report(trace, our_bytes); }, "HTA", theirs, 20);
  board.add("V100 DDP trace, 54 MB, memory", format_bytes(our_bytes), "HTA, " + format_bytes(their_bytes),
            their_bytes / our_bytes, "5", their_bytes >= 5 * our_bytes);
}

/// A training loop in the layout of PyTorch's profiler: each kernel has its launch and three operators.
void generate(const std::string& path, size_t bytes) {
  fmt::ostream file = fmt::output_file(path);
  file.print("{{\"traceEvents\": [\n");
  size_t written = 0;
  const auto event = [&](const char* category, const std::string& name, int row, uint64_t start,
                         uint64_t duration, const std::string& arguments) {
    const std::string text = fmt::format(
        "  {{\n    \"ph\": \"X\", \"cat\": \"{}\", \"name\": \"{}\", \"pid\": {}, \"tid\": {},\n    \"ts\": "
        "{}.125, \"dur\": {}.250,\n"
        "    \"args\": {{\n      {}\n    }}\n  }},\n",
        category, name, row == 7 ? 0 : row, row, start, duration, arguments);
    file.print("{}", text);
    written += text.size();
  };
  Random random(1);
  uint64_t host = 1'700'000'000'000'000;
  uint64_t gpu = host;
  for (uint64_t step = 0, id = 1; written < bytes; ++step) {
    const uint64_t step_start = host;
    for (const uint64_t last = id + 1000; id < last; ++id, host += 40) {
      const std::string ids = fmt::format(R"("External id": {0}, "correlation": {0})", id);
      for (uint64_t depth = 0; depth < 3; ++depth) {
        event("cpu_op", fmt::format("aten::operator_{}", (id + depth) % 97), 100, host + depth,
              30 - 2 * depth,
              fmt::format(R"("External id": {0}, "Sequence number": {0}, "Fwd thread id": 0, "Ev Idx": {0})",
                          id));
      }
      event("cuda_runtime", "cudaLaunchKernel", 100, host + 10, 6, ids + R"(, "cbid": 211)");
      const uint64_t duration = random.between(2, 70);
      gpu = std::max(gpu + 2, host + 21);
      event(
          "kernel",
          fmt::format("void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_{}<float> "
                      ">(int, float*)",
                      id % 211),
          7, gpu, duration,
          ids +
              R"(, "queued": 0, "device": 0, "context": 1, "stream": 7, "registers per thread": 32, "shared memory": 0, )"
              R"("blocks per SM": 9.5, "warps per SM": 38.0, "grid": [1024, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 59)");
      gpu += duration;
    }
    const uint64_t done = std::max(gpu, host) + 5;
    event("cuda_runtime", "cudaDeviceSynchronize", 100, host, done - host,
          fmt::format(R"("correlation": {})", id++));
    event("user_annotation", fmt::format("ProfilerStep#{}", step), 100, step_start, done + 1 - step_start,
          R"("Ev Idx": 0)");
    host = done + 10;
  }
  file.print("  {{\"ph\": \"M\"}}\n]}}\n");
}

void at_scale(Scoreboard& board) {
  const TemporaryFolder folder;
  const std::string path = folder.path() / "trace.json";
  for (const double bytes : {5e8, 5e9}) {
    generate(path, static_cast<size_t>(bytes));
    double peak_bytes = 0;
    const double seconds = time_report(path, peak_bytes);
    const double share = bytes / 5e9;
    const std::string title = fmt::format("generated trace, {:g} GB", bytes / 1e9);
    board.add(title + ", time", format_seconds(seconds), "a minute for 5 GB", 60 * share / seconds, "1",
              seconds <= 60 * share);
    board.add(title + ", memory", format_bytes(peak_bytes), "2 GB for 5 GB", 2e9 * share / peak_bytes, "1",
              peak_bytes <= 2e9 * share);
  }
}

}  // namespace
}  // namespace gpuspan::benchmark

int main() try {
  using namespace gpuspan::benchmark;
  const auto real = gpuspan::test::corpus_file("traces/kineto_v100_ddp_rank1_of_2_large.json.gz");
  if (real.empty()) std::puts("GPUSPAN_CORPUS is not set, so the real trace is skipped.\n");
  Scoreboard board;
  if (!real.empty()) against_hta(board, real);
  at_scale(board);
  return board.exit_status();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
