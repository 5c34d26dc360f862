#include "diagnose/totals.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace gpuspan::diagnose {
namespace {

using trace::GpuKind;
using trace::GpuOperation;
using Interval = std::pair<int64_t, int64_t>;

void count_operation(const GpuOperation& operation, Totals& totals) {
  const auto count_copy = [&](int64_t& count, int64_t& bytes) {
    ++totals.memcpy_count;
    ++count;
    if (operation.bytes == trace::unknown_bytes) {
      ++totals.memcpy_without_bytes;
    } else {
      bytes += static_cast<int64_t>(operation.bytes);
    }
  };
  switch (operation.kind) {
    case GpuKind::kernel:
      ++totals.kernel_count;
      totals.kernel_ns += operation.end_ns - operation.start_ns;
      break;
    case GpuKind::copy_to_device: count_copy(totals.h2d_count, totals.h2d_bytes); break;
    case GpuKind::copy_to_host: count_copy(totals.d2h_count, totals.d2h_bytes); break;
    case GpuKind::copy_on_device: count_copy(totals.d2d_count, totals.d2d_bytes); break;
    case GpuKind::copy_to_peer: count_copy(totals.p2p_count, totals.p2p_bytes); break;
    case GpuKind::copy_other: count_copy(totals.other_count, totals.other_bytes); break;
    case GpuKind::memset: ++totals.memset_count; break;
    case GpuKind::graph: break;
  }
}

void count_calls(const trace::Process& process, Totals& totals) {
  std::vector<trace::CallId> calls;
  for (const trace::HostEvent& event : process.events) {
    if (event.kind == trace::HostKind::gpu_call) calls.push_back(event.call);
  }
  if (!std::ranges::is_sorted(calls)) std::ranges::sort(calls);
  totals.api_calls += std::ssize(calls);
  totals.gpu_ops_without_launch +=
      std::ranges::count_if(process.gpu_operations, [&](const GpuOperation& operation) {
        return operation.call == 0 || !std::ranges::binary_search(calls, operation.call);
      });
}

int64_t union_ns(std::vector<Interval>& intervals) {
  if (!std::ranges::is_sorted(intervals)) std::ranges::sort(intervals);
  int64_t covered_ns = 0;
  int64_t reached_ns = INT64_MIN;
  for (const auto& [start_ns, end_ns] : intervals) {
    covered_ns += std::max<int64_t>(0, end_ns - std::max(start_ns, reached_ns));
    reached_ns = std::max(reached_ns, end_ns);
  }
  return covered_ns;
}

}  // namespace

Totals total_up(const trace::Trace& trace) {
  Totals totals;
  std::map<std::tuple<uint32_t, uint32_t, std::string_view>, std::vector<Interval>> work_by_device;
  Interval span{INT64_MAX, INT64_MIN};
  for (const trace::Process& process : trace.processes) {
    count_calls(process, totals);
    for (const GpuOperation& operation : process.gpu_operations) {
      count_operation(operation, totals);
      work_by_device[{process.file, operation.device, process.host}].emplace_back(operation.start_ns,
                                                                                  operation.end_ns);
      span = {std::min(span.first, operation.start_ns), std::max(span.second, operation.end_ns)};
    }
  }
  totals.devices = std::ssize(work_by_device);
  for (auto& [device, intervals] : work_by_device) totals.busy_ns += union_ns(intervals);
  if (totals.devices > 0) totals.span_ns = span.second - span.first;
  return totals;
}

std::vector<std::pair<std::string_view, int64_t>> named_totals(const Totals& totals) {
  return {
      {"kernel_count", totals.kernel_count}, {"kernel_ns", totals.kernel_ns},
      {"memcpy_count", totals.memcpy_count}, {"h2d_count", totals.h2d_count},
      {"h2d_bytes", totals.h2d_bytes},       {"d2h_count", totals.d2h_count},
      {"d2h_bytes", totals.d2h_bytes},       {"d2d_count", totals.d2d_count},
      {"d2d_bytes", totals.d2d_bytes},       {"p2p_count", totals.p2p_count},
      {"p2p_bytes", totals.p2p_bytes},       {"other_count", totals.other_count},
      {"other_bytes", totals.other_bytes},   {"memcpy_without_bytes", totals.memcpy_without_bytes},
      {"memset_count", totals.memset_count}, {"devices", totals.devices},
      {"busy_ns", totals.busy_ns},           {"span_ns", totals.span_ns},
      {"api_calls", totals.api_calls},       {"gpu_ops_without_launch", totals.gpu_ops_without_launch},
  };
}

}  // namespace gpuspan::diagnose
