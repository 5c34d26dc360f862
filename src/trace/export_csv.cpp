#include <fmt/format.h>

#include <algorithm>

#include "base/atomic_file.hpp"
#include "base/text.hpp"
#include "trace/export.hpp"
#include "trace/export_fields.hpp"

namespace gpuspan::trace {
namespace {

/// Quotes alone do not stop a spreadsheet from running a cell that starts as a formula does.
std::string text_cell(std::string_view name) {
  const std::string text = printable(name);
  const size_t first = text.find_first_not_of(" \n");
  const bool is_formula = first != std::string::npos && text.find_first_of("=+-@") == first;
  std::string cell = is_formula ? "\"'" : "\"";
  for (const char character : text) cell.append(character == '"' ? 2 : 1, character);
  return cell + '"';
}

template <typename Value>
std::string cell(const std::optional<Value>& value) {
  return value ? fmt::to_string(*value) : "";
}

}  // namespace

void export_csv(const Trace& trace, const std::filesystem::path& path) {
  std::vector<std::string> names(trace.names.size());
  std::ranges::transform(trace.names, names.begin(), text_cell);

  AtomicFile file(path);
  file.write(
      "rank,pid,kind,name,start_ns,end_ns,duration_ns,call,thread,device,stream,bytes,host_memory,peer\n");
  for (const Process& process : trace.processes) {
    const auto write_row = [&](auto kind, std::string_view name, int64_t start_ns, int64_t end_ns,
                               CallId call, const std::string& last_cells) {
      file.write(fmt::format("{},{},{},{},{},{},{},{},{}\n", process.rank, process.pid, kind_name(kind), name,
                             start_ns, end_ns, end_ns - start_ns, cell(call_field(call)), last_cells));
    };
    for (const HostEvent& event : process.events) {
      write_row(event.kind, names[event.name], event.start_ns, event.end_ns, event.call,
                fmt::format("{},,,,,", event.thread));
    }
    for (const GpuOperation& operation : process.gpu_operations) {
      write_row(operation.kind, names[operation.name], operation.start_ns, operation.end_ns, operation.call,
                fmt::format(",{},{},{},{},", operation.device, operation.stream, cell(bytes_field(operation)),
                            cell(host_memory_field(operation))));
    }
    for (const Transfer& transfer : process.transfers) {
      write_row(transfer.kind, "", transfer.posted_ns, transfer.completed_ns, transfer.posted_by,
                fmt::format(",,,{},,{}", transfer.bytes, cell(peer_field(transfer))));
    }
  }
  file.commit();
}

}  // namespace gpuspan::trace
