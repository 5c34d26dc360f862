#include <sqlite3.h>

#include <concepts>
#include <memory>

#include "base/atomic_file.hpp"
#include "base/error.hpp"
#include "trace/export.hpp"
#include "trace/export_fields.hpp"

namespace gpuspan::trace {
namespace {

namespace fs = std::filesystem;

// No journal is needed, since a file that is not finished is thrown away.
constexpr const char* schema = R"(
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA user_version = 1;
BEGIN;
CREATE TABLE notes (note TEXT NOT NULL);
CREATE TABLE names (name_id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE processes (
  process_id INTEGER PRIMARY KEY, rank INTEGER, host TEXT, pid INTEGER, clock_error_ns INTEGER,
  dropped_records INTEGER);
CREATE TABLE devices (process_id INTEGER REFERENCES processes, device INTEGER, model TEXT);
CREATE TABLE host_events (
  process_id INTEGER REFERENCES processes, kind TEXT, name_id INTEGER REFERENCES names,
  start_ns INTEGER, end_ns INTEGER, call INTEGER, thread INTEGER);
CREATE TABLE gpu_operations (
  process_id INTEGER REFERENCES processes, kind TEXT, name_id INTEGER REFERENCES names,
  start_ns INTEGER, end_ns INTEGER, call INTEGER, device INTEGER, stream INTEGER, bytes INTEGER,
  host_memory TEXT);
CREATE TABLE transfers (
  process_id INTEGER REFERENCES processes, kind TEXT, start_ns INTEGER, end_ns INTEGER,
  call INTEGER, completing_call INTEGER, bytes INTEGER, peer INTEGER, tag INTEGER, communicator INTEGER);
)";

class Database {
 public:
  /// Errors name `shown_path`.
  Database(const fs::path& path, fs::path shown_path) : shown_path_(std::move(shown_path)) {
    sqlite3* handle = nullptr;
    // A relative name that starts with "file:" would be read as a URI.
    const int status = sqlite3_open_v2(fs::absolute(path).c_str(), &handle,
                                       SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    handle_.reset(handle);
    check(status);
  }

  void execute(const char* sql) { check(sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr)); }

  template <typename... Values>
  void insert(std::string_view table, const Values&... values) {
    if (table != table_) prepare(table, sizeof...(values));
    int column = 0;
    (check(bind(++column, values)), ...);
    sqlite3_step(insertion_.get());
    check(sqlite3_reset(insertion_.get()));
  }

 private:
  void check(int status) const {
    if (status == SQLITE_OK) return;
    fail(status == SQLITE_FULL ? ExitStatus::machine_lacks : ExitStatus::bad_input, "cannot write {}: {}",
         shown_path_.string(), sqlite3_errmsg(handle_.get()));
  }

  void prepare(std::string_view table, size_t columns) {
    std::string sql = fmt::format("INSERT INTO {} VALUES (?", table);
    for (size_t column = 1; column < columns; ++column) sql += ", ?";
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(handle_.get(), (sql + ")").c_str(), -1, &statement, nullptr));
    insertion_.reset(statement);
    table_ = table;
  }

  int bind(int column, std::integral auto value) {
    return sqlite3_bind_int64(insertion_.get(), column, static_cast<int64_t>(value));
  }

  int bind(int column, std::string_view text) {
    return sqlite3_bind_text64(insertion_.get(), column, text.data(), text.size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }

  template <typename Value>
  int bind(int column, const std::optional<Value>& value) {
    return value ? bind(column, *value) : sqlite3_bind_null(insertion_.get(), column);
  }

  fs::path shown_path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close};
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> insertion_{nullptr, sqlite3_finalize};
  std::string table_;
};

void insert_process(Database& database, size_t id, const Process& process) {
  database.insert("processes", id, process.rank, process.host, process.pid,
                  value_if(process.clock_error_ns >= 0, process.clock_error_ns), process.dropped_records);
  for (const auto& [device, model] : process.device_names) database.insert("devices", id, device, model);
  for (const HostEvent& event : process.events) {
    database.insert("host_events", id, kind_name(event.kind), event.name, event.start_ns, event.end_ns,
                    call_field(event.call), event.thread);
  }
  for (const GpuOperation& operation : process.gpu_operations) {
    database.insert("gpu_operations", id, kind_name(operation.kind), operation.name, operation.start_ns,
                    operation.end_ns, call_field(operation.call), operation.device, operation.stream,
                    bytes_field(operation), host_memory_field(operation));
  }
  for (const Transfer& transfer : process.transfers) {
    database.insert("transfers", id, kind_name(transfer.kind), transfer.posted_ns, transfer.completed_ns,
                    call_field(transfer.posted_by), call_field(transfer.completed_by), transfer.bytes,
                    peer_field(transfer), transfer.tag, transfer.communicator);
  }
}

void fill(Database database, const Trace& trace) {
  database.execute(schema);
  for (const std::string& note : trace.notes) database.insert("notes", note);
  for (size_t id = 0; id < trace.names.size(); ++id) database.insert("names", id, trace.names[id]);
  for (size_t id = 0; id < trace.processes.size(); ++id) insert_process(database, id, trace.processes[id]);
  database.execute("COMMIT");
}

}  // namespace

void export_sqlite(const Trace& trace, const fs::path& path) {
  if (is_stream(path))
    fail(ExitStatus::bad_input, "cannot write {}: SQLite needs a plain file", path.string());
  AtomicFile file(path);
  fill(Database(file.temporary_path(), path), trace);
  file.commit();
}

}  // namespace gpuspan::trace
