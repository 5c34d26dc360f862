#include "trace/selection.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"

namespace gpuspan::trace {
namespace {

/// Calls `visit` with each table, and with its members that hold a record's start and end.
template <typename Visit>
void for_each_table(Trace& trace, Visit visit) {
  for (Process& process : trace.processes) {
    visit(process.events, &HostEvent::start_ns, &HostEvent::end_ns);
    visit(process.gpu_operations, &GpuOperation::start_ns, &GpuOperation::end_ns);
    visit(process.transfers, &Transfer::posted_ns, &Transfer::completed_ns);
  }
}

void keep_ranks(Trace& trace, const std::vector<int>& ranks) {
  if (ranks.empty()) return;
  for (const int rank : ranks) {
    if (std::ranges::count(trace.processes, rank, &Process::rank) > 0) continue;
    fail(ExitStatus::bad_input, "the trace has no rank {}; its lowest is {} and its highest {}", rank,
         trace.processes.front().rank, trace.processes.back().rank);
  }
  std::erase_if(trace.processes,
                [&](const Process& process) { return std::ranges::count(ranks, process.rank) == 0; });
}

}  // namespace

void narrow(Trace& trace, const Selection& selection) {
  if (count_records(trace) == 0) fail(ExitStatus::bad_input, "the trace holds no records");
  int64_t first_ns = INT64_MAX;
  int64_t last_ns = INT64_MIN;
  for_each_table(trace, [&](const auto& records, auto start, auto end) {
    for (const auto& record : records) {
      first_ns = std::min(first_ns, record.*start);
      last_ns = std::max({last_ns, record.*start, record.*end});
    }
  });
  int64_t duration_ns = 0;
  if (__builtin_sub_overflow(last_ns, first_ns, &duration_ns))
    fail(ExitStatus::bad_input, "the trace's times are centuries apart");

  keep_ranks(trace, selection.ranks);
  for_each_table(trace, [&](auto& records, auto start, auto end) {
    for (auto& record : records) {
      record.*end = std::max(record.*start, record.*end) - first_ns;
      record.*start -= first_ns;
    }
    std::erase_if(records, [&](const auto& record) {
      return record.*end < selection.from_ns || record.*start > selection.to_ns;
    });
  });
  if (count_records(trace) == 0) {
    fail(ExitStatus::bad_input, "nothing happens in the chosen time and ranks; the whole trace lasts {}",
         format_seconds(static_cast<double>(duration_ns) * 1e-9));
  }
}

size_t count_records(const Trace& trace) {
  size_t count = 0;
  for (const Process& process : trace.processes)
    count += process.events.size() + process.gpu_operations.size() + process.transfers.size();
  return count;
}

}  // namespace gpuspan::trace
