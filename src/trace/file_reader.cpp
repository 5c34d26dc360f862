#include "trace/file_reader.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <tuple>
#include <unordered_map>

#include "base/error.hpp"
#include "trace/clock_alignment.hpp"
#include "trace/file_format.hpp"

namespace gpuspan::trace {
namespace {

namespace fs = std::filesystem;

/// Fields that the file's records lack keep their defaults, and fields that this version lacks are skipped.
template <typename Record>
void append_records(const ChunkHeader& header, std::string_view payload, std::vector<Record>& records) {
  for (; payload.size() >= header.record_bytes; payload.remove_prefix(header.record_bytes)) {
    void* record = &records.emplace_back();
    std::memcpy(record, payload.data(), std::min<size_t>(header.record_bytes, sizeof(Record)));
  }
}

template <typename Record>
Record single_record(const ChunkHeader& header, std::string_view payload) {
  std::vector<Record> records;
  append_records(header, payload, records);
  return records.empty() ? Record{} : records.front();
}

class Loader {
 public:
  void read_file(const fs::path& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) fail(ExitStatus::bad_input, "{}: {}", path.string(), std::strerror(errno));
    FileHeader header;
    if (!file.read(reinterpret_cast<char*>(&header), sizeof header) || header.magic != FileHeader().magic) {
      fail(ExitStatus::bad_input, "{}: not a gpuspan trace", path.string());
    }
    if (header.version > FileHeader().version) {
      fail(ExitStatus::bad_input, "{}: trace format {} needs a newer gpuspan", path.string(), header.version);
    }
    Process& process = trace_.processes.emplace_back();
    file_names_.clear();
    read_chunks(file, fs::file_size(path), process);
    rename(path, process.events);
    rename(path, process.gpu_operations);
  }

  Trace finish() && {
    std::ranges::sort(trace_.processes, {}, [](const Process& p) { return std::tie(p.rank, p.host, p.pid); });
    align_clocks(trace_);
    return std::move(trace_);
  }

 private:
  void read_chunks(std::ifstream& file, uint64_t file_bytes, Process& process) {
    std::string payload;
    for (ChunkHeader header; file.read(reinterpret_cast<char*>(&header), sizeof header);) {
      if (header.payload_bytes > file_bytes) return;
      payload.resize(header.payload_bytes);
      if (!file.read(payload.data(), static_cast<std::streamsize>(payload.size()))) return;
      process.damaged = header.record_bytes == 0 || header.checksum != chunk_checksum(header, payload);
      if (process.damaged) return;
      take_chunk(header, payload, process);
    }
  }

  void take_chunk(const ChunkHeader& header, std::string_view payload, Process& process) {
    switch (header.type) {
      case ChunkType::process: {
        const auto record = single_record<ProcessRecord>(header, payload);
        process.host.assign(record.host.begin(), std::ranges::find(record.host, '\0'));
        process.pid = record.pid;
        break;
      }
      case ChunkType::rank: {
        const auto record = single_record<RankRecord>(header, payload);
        process.rank = record.rank;
        process.ranks = record.ranks;
        break;
      }
      case ChunkType::names: take_names(payload); break;
      case ChunkType::host_events: append_records(header, payload, process.events); break;
      case ChunkType::transfers: append_records(header, payload, process.transfers); break;
      case ChunkType::gpu_operations: append_records(header, payload, process.gpu_operations); break;
      case ChunkType::dropped: process.dropped_records += single_record<uint64_t>(header, payload); break;
      case ChunkType::end: process.complete = true; break;
    }
  }

  void take_names(std::string_view payload) {
    for (size_t end = payload.find('\0'); end != std::string_view::npos; end = payload.find('\0')) {
      const auto [entry, added] = ids_.emplace(payload.substr(0, end), static_cast<NameId>(ids_.size()));
      if (added) trace_.names.push_back(entry->first);
      file_names_.push_back(entry->second);
      payload.remove_prefix(end + 1);
    }
  }

  template <typename Record>
  void rename(const fs::path& path, std::vector<Record>& records) const {
    for (Record& record : records) {
      if (record.name >= file_names_.size()) {
        fail(ExitStatus::bad_input, "{}: a record uses a name that the file does not hold", path.string());
      }
      record.name = file_names_[record.name];
    }
  }

  Trace trace_;
  std::unordered_map<std::string, NameId> ids_;
  std::vector<NameId> file_names_;  ///< From the current file's numbering to the trace's.
};

}  // namespace

Trace load_trace(const fs::path& path) {
  std::vector<fs::path> files;
  if (fs::is_directory(path)) {
    std::ranges::copy_if(fs::directory_iterator(path), std::back_inserter(files),
                         [](const fs::path& file) { return file.extension() == file_extension; });
    if (files.empty()) fail(ExitStatus::bad_input, "{}: no {} files here", path.string(), file_extension);
  } else {
    files.push_back(path);
  }
  Loader loader;
  for (const fs::path& file : files) loader.read_file(file);
  return std::move(loader).finish();
}

}  // namespace gpuspan::trace
