#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <queue>

#include "trace/export.hpp"
#include "trace/export_fields.hpp"
#include "trace/perfetto_writer.hpp"

namespace gpuspan::trace {
namespace {

using Track = PerfettoWriter::Track;
using Slice = PerfettoWriter::Slice;

/// Some versions of Perfetto give up on a stack that is 255 deep.
constexpr size_t deepest_host_stack = 250;

/// A thread or a stream. Perfetto needs a track's slices to nest, so those that do not go to spare tracks.
class Row {
 public:
  Row(PerfettoWriter& writer, Track track, Track parent_of_spares, std::string name, size_t deepest)
      : writer_(writer),
        track_(track),
        parent_of_spares_(parent_of_spares),
        name_(std::move(name)),
        deepest_(deepest) {}

  /// In order of start, and the longer first.
  void add(const Slice& slice) {
    close_until(slice.start_ns);
    if (open_ends_.empty() || (slice.end_ns <= open_ends_.back() && open_ends_.size() < deepest_)) {
      writer_.begin(track_, slice);
      open_ends_.push_back(slice.end_ns);
      return;
    }
    const Track spare = take_spare(slice.start_ns);
    writer_.begin(spare, slice);
    writer_.end(spare, slice.end_ns);
    spares_.emplace(slice.end_ns, spare);
  }

  void close_until(int64_t time_ns) {
    for (; !open_ends_.empty() && open_ends_.back() <= time_ns; open_ends_.pop_back())
      writer_.end(track_, open_ends_.back());
  }

 private:
  using Spare = std::pair<int64_t, Track>;  ///< With the time from which it is free.

  Track take_spare(int64_t time_ns) {
    if (spares_.empty() || spares_.top().first > time_ns)
      return writer_.add_track(parent_of_spares_, name_ + " (overlapping)");
    const Track spare = spares_.top().second;
    spares_.pop();
    return spare;
  }

  PerfettoWriter& writer_;
  Track track_;
  Track parent_of_spares_;
  std::string name_;
  size_t deepest_;
  std::vector<int64_t> open_ends_;
  std::priority_queue<Spare, std::vector<Spare>, std::greater<>> spares_;
};

template <typename Record, typename Key>
std::vector<uint32_t> indices_by(const std::vector<Record>& records, Key key) {
  std::vector<uint32_t> indices(records.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::stable_sort(indices, {}, [&](uint32_t index) { return std::invoke(key, records[index]); });
  return indices;
}

class ProcessExport {
 public:
  /// Each GPU operation has a flow of its own, numbered from `first_flow`, since a graph launch has many.
  ProcessExport(PerfettoWriter& writer, const Trace& trace, const Process& process, uint64_t first_flow)
      : writer_(writer),
        names_(trace.names),
        process_(process),
        first_flow_(first_flow),
        track_(writer.add_process(fmt::format("rank {} ({}{}pid {})", process.rank, process.host,
                                              process.host.empty() ? "" : ", ", process.pid))) {}

  void write_threads() {
    const auto by_call = indices_by(process_.gpu_operations, &GpuOperation::call);
    const auto call_of = [&](uint32_t index) { return process_.gpu_operations[index].call; };
    std::map<uint32_t, Row> threads;
    for (const uint32_t index : in_time_order(process_.events)) {
      const HostEvent& event = process_.events[index];
      if (!threads.contains(event.thread)) {
        const std::string name = fmt::format("thread {}", event.thread);
        const Track track = writer_.add_thread(track_, name);
        threads.try_emplace(event.thread, writer_, track, track, name, deepest_host_stack);
      }
      Slice slice{event.start_ns, event.end_ns, names_[event.name], kind_name(event.kind)};
      if (event.call != 0) {
        for (const uint32_t launched : std::ranges::equal_range(by_call, event.call, {}, call_of))
          slice.flows.push_back(first_flow_ + launched);
      }
      threads.at(event.thread).add(slice);
    }
    for (auto& [thread, row] : threads) row.close_until(INT64_MAX);
  }

  void write_streams() {
    std::map<std::pair<uint32_t, uint32_t>, Row> streams;
    for (const uint32_t index : in_time_order(process_.gpu_operations)) {
      const GpuOperation& operation = process_.gpu_operations[index];
      const std::pair stream(operation.device, operation.stream);
      if (!streams.contains(stream))
        streams.emplace(stream,
                        flat_row(fmt::format("GPU {} stream {}", operation.device, operation.stream)));
      streams.at(stream).add({.start_ns = operation.start_ns,
                              .end_ns = operation.end_ns,
                              .name = names_[operation.name],
                              .category = kind_name(operation.kind),
                              .flows = {first_flow_ + index},
                              .bytes = bytes_field(operation),
                              .host_memory = host_memory_field(operation)});
    }
    for (auto& [stream, row] : streams) row.close_until(INT64_MAX);
  }

  void write_transfers() {
    if (process_.transfers.empty()) return;
    Row row = flat_row("messages");
    for (const uint32_t index : indices_by(process_.transfers, &Transfer::posted_ns)) {
      const Transfer& transfer = process_.transfers[index];
      row.add({.start_ns = transfer.posted_ns,
               .end_ns = transfer.completed_ns,
               .name = kind_name(transfer.kind),
               .category = "transfer",
               .bytes = transfer.bytes,
               .peer = peer_field(transfer)});
    }
    row.close_until(INT64_MAX);
  }

 private:
  template <typename Record>
  static std::vector<uint32_t> in_time_order(const std::vector<Record>& records) {
    return indices_by(records,
                      [](const Record& record) { return std::pair(record.start_ns, -record.end_ns); });
  }

  /// For work of which one piece may lie within another's time without being part of it.
  Row flat_row(const std::string& name) {
    return {writer_, writer_.add_track(track_, name), track_, name, 1};
  }

  PerfettoWriter& writer_;
  const std::vector<std::string>& names_;
  const Process& process_;
  uint64_t first_flow_;
  Track track_;
};

}  // namespace

void export_perfetto(const Trace& trace, const std::filesystem::path& path) {
  AtomicFile file(path);
  PerfettoWriter writer(file);
  uint64_t first_flow = 1;
  for (const Process& process : trace.processes) {
    ProcessExport part(writer, trace, process, first_flow);
    part.write_threads();
    part.write_streams();
    part.write_transfers();
    first_flow += process.gpu_operations.size();
  }
  file.commit();
}

}  // namespace gpuspan::trace
