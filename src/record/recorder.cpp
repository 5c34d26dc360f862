#include "record/recorder.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/clock.hpp"
#include "base/host.hpp"
#include "gpuspan.h"
#include "trace/file_writer.hpp"

namespace gpuspan::record {
namespace {

using trace::ChunkType;

constexpr size_t records_per_write = size_t{1} << 14U;
constexpr size_t max_waiting_records = size_t{1} << 20U;
constexpr size_t max_names = size_t{1} << 16U;
constexpr size_t max_name_bytes = 1024;

struct Batch {
  std::optional<trace::RankRecord> rank;
  std::string names;
  std::vector<trace::HostEvent> events;
  std::vector<trace::Transfer> transfers;
  std::vector<trace::GpuOperation> gpu_operations;
  uint64_t dropped = 0;
};

/// The program's threads add to a batch in memory, and a thread of ours writes it.
class Recorder {
 public:
  Recorder(const std::string& path, const trace::ProcessRecord& process) : file_(path, process) {
    intern("(too many names)");
  }

  trace::NameId intern(std::string_view name) noexcept try {
    name = name.substr(0, max_name_bytes);
    const std::scoped_lock lock(batch_mutex_);
    if (const auto known = ids_.find(name); known != ids_.end()) return known->second;
    if (ids_.size() == max_names) return 0;
    batch_.names.reserve(batch_.names.size() + name.size() + 1);
    const auto id = static_cast<trace::NameId>(ids_.size());
    ids_.emplace(name, id);
    batch_.names.append(name).push_back('\0');
    return id;
  } catch (const std::exception&) {
    return 0;
  }

  template <typename Record>
  void add(std::vector<Record> Batch::* table, const Record& record) noexcept {
    const std::scoped_lock lock(batch_mutex_);
    std::vector<Record>& records = batch_.*table;
    try {
      if (records.size() < max_waiting_records) {
        records.push_back(record);
        if (records.size() == records_per_write) batch_is_large_.notify_one();
        return;
      }
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): counted below.
    }
    ++batch_.dropped;
  }

  template <typename Change>
  void change_batch(Change change) noexcept {
    const std::scoped_lock lock(batch_mutex_);
    change(batch_);
  }

  /// Takes the file's lock before the batch's, so that batches reach the file in order.
  void flush(bool at_exit = false) noexcept {
    const std::scoped_lock file_lock(file_mutex_);
    if (ended_) return;
    Batch batch;
    change_batch([&](Batch& waiting) { std::swap(batch, waiting); });
    if (batch.rank) file_.append_one(ChunkType::rank, *batch.rank);
    file_.append<char>(ChunkType::names, batch.names);
    file_.append<trace::HostEvent>(ChunkType::host_events, batch.events);
    file_.append<trace::Transfer>(ChunkType::transfers, batch.transfers);
    file_.append<trace::GpuOperation>(ChunkType::gpu_operations, batch.gpu_operations);
    if (batch.dropped > 0) file_.append_one(ChunkType::dropped, batch.dropped);
    if (at_exit) file_.end();
    ended_ = at_exit || file_.error() != 0;
    if (file_.error() != 0)
      std::fprintf(stderr, "gpuspan: the trace stops here: %s\n", std::strerror(file_.error()));
  }

  /// The thread starts with signals blocked, so that it takes none that are meant for the program.
  void start_writing() {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread{};
    if (pthread_create(&thread, nullptr, write_forever, this) == 0) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

 private:
  static void* write_forever(void* self) {
    auto& recorder = *static_cast<Recorder*>(self);
    for (;;) {
      std::unique_lock lock(recorder.batch_mutex_);
      recorder.batch_is_large_.wait_for(lock, std::chrono::milliseconds(500));
      lock.unlock();
      recorder.flush();
    }
  }

  std::mutex file_mutex_;
  trace::FileWriter file_;
  bool ended_ = false;

  std::mutex batch_mutex_;
  std::condition_variable batch_is_large_;
  Batch batch_;
  std::map<std::string, trace::NameId, std::less<>> ids_;
};

// Never destroyed: the program's threads may record while it exits.
std::atomic<Recorder*> active{nullptr};
std::atomic<bool> wanted{false};
std::atomic<bool> paused{false};

void open_trace(const std::filesystem::path& folder) {
  wanted = true;
  const std::string host = host_name();
  const std::chrono::nanoseconds unix_time = std::chrono::system_clock::now().time_since_epoch();
  trace::ProcessRecord process{getpid(), now_ns(), unix_time.count()};
  host.copy(process.host.data(), process.host.size());
  std::filesystem::create_directories(folder);
  // The time tells apart processes that share an id, after exec or in containers.
  const std::string name = host + "-" + std::to_string(process.pid) + "-" + std::to_string(process.unix_ns);
  auto* recorder = new Recorder((folder / name).string().append(trace::file_extension), process);
  active = recorder;
  recorder->start_writing();
  // A forked child shares the file and may hold our locks, so it records nothing.
  pthread_atfork(nullptr, nullptr, [] { active = nullptr; });
  std::atexit([] {
    if (Recorder* open = active) open->flush(true);
  });
}

}  // namespace

bool is_wanted() noexcept { return wanted; }
bool is_open() noexcept { return active.load(std::memory_order_acquire) != nullptr; }
bool is_recording() noexcept { return is_open() && !paused.load(std::memory_order_relaxed); }

trace::NameId intern(std::string_view name) noexcept {
  Recorder* recorder = active;
  return recorder == nullptr ? 0 : recorder->intern(name);
}

trace::CallId next_call_id() noexcept {
  static std::atomic<trace::CallId> last{0};
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

uint32_t thread_id() noexcept {
  thread_local const auto id = static_cast<uint32_t>(gettid());
  return id;
}

void set_rank(int rank, int ranks) noexcept {
  if (Recorder* recorder = active) recorder->change_batch([&](Batch& batch) { batch.rank = {rank, ranks}; });
}

void add(const trace::HostEvent& event) noexcept {
  if (Recorder* recorder = active) recorder->add(&Batch::events, event);
}

void add(const trace::Transfer& transfer) noexcept {
  if (Recorder* recorder = active) recorder->add(&Batch::transfers, transfer);
}

void add(const trace::GpuOperation& operation) noexcept {
  if (Recorder* recorder = active) recorder->add(&Batch::gpu_operations, operation);
}

void drop() noexcept {
  if (Recorder* recorder = active) recorder->change_batch([](Batch& batch) { ++batch.dropped; });
}

}  // namespace gpuspan::record

void gpuspan_init() {
  static std::once_flag once;
  std::call_once(once, [] {
    const char* folder = std::getenv("GPUSPAN_TRACE_DIR");
    try {
      if (folder != nullptr && *folder != '\0') gpuspan::record::open_trace(folder);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "gpuspan: not recording: %s\n", error.what());
    }
  });
}

void gpuspan_pause() { gpuspan::record::paused = true; }
void gpuspan_resume() { gpuspan::record::paused = false; }

void gpuspan_flush() {
  if (auto* recorder = gpuspan::record::active.load()) recorder->flush();
}
