#include "trace/sqlite_file.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <span>

#include "base/error.hpp"
#include "base/units.hpp"
#include "trace/limits.hpp"

namespace gpuspan::trace {
namespace {

/// As immutable, SQLite takes no locks and makes no files beside it.
std::string immutable_uri(const std::filesystem::path& path) {
  std::string uri = "file:";
  for (const char c : path.string()) uri += fmt::format("%{:02x}", static_cast<unsigned char>(c));
  return uri + "?immutable=1";
}

}  // namespace

std::optional<int64_t> SqliteFile::Row::integer(int column) const {
  if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_int64(statement_, column);
}

std::string_view SqliteFile::Row::text(int column) const {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return {text, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

SqliteFile::SqliteFile(const std::filesystem::path& path) : database_(nullptr, sqlite3_close) {
  sqlite3* database = nullptr;
  const int status = sqlite3_open_v2(immutable_uri(path).c_str(), &database,
                                     SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  database_.reset(database);
  if (status != SQLITE_OK) fail(ExitStatus::bad_input, "{}", sqlite3_errstr(status));
  sqlite3_limit(database, SQLITE_LIMIT_LENGTH, max_value_bytes);
  // A view could compute for ever.
  sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  // Only so does SQLite open a file that is shorter than its header says.
  sqlite3_db_config(database, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
  query("PRAGMA cell_size_check = ON", {});
  // SQLite notices a cut only in the pages that it reads. The header holds their size and number, big-endian.
  std::array<char, 32> header{};
  std::ifstream(path, std::ios::binary).read(header.data(), header.size());
  const auto field = [&](size_t at, size_t bytes) {
    uint64_t value = 0;
    for (const char byte : std::span(header).subspan(at, bytes))
      value = value << 8U | static_cast<uint8_t>(byte);
    return value;
  };
  is_damaged_ = is_damaged_ ||
                std::filesystem::file_size(path) < field(28, 4) * (field(16, 2) == 1 ? 65536 : field(16, 2));
  query("SELECT name FROM sqlite_master WHERE type = 'table'",
        [&](const Row& row) { tables_.emplace_back(row.text(0)); });
}

bool SqliteFile::has_table(std::string_view table) const {
  return std::ranges::find(tables_, table) != tables_.end();
}

void SqliteFile::for_each_row(std::string_view table, const std::vector<std::string_view>& columns,
                              const std::function<void(const Row&)>& visit) {
  if (!has_table(table)) return;
  std::vector<std::string> selected(columns.size(), "NULL");
  query(fmt::format("PRAGMA table_info({})", table), [&](const Row& row) {
    const auto wanted = std::ranges::find(columns, row.text(1));
    if (wanted != columns.end()) selected[wanted - columns.begin()] = fmt::format("[{}]", *wanted);
  });
  query(fmt::format("SELECT {} FROM {} NOT INDEXED", fmt::join(selected, ", "), table), visit);
}

void SqliteFile::query(const std::string& sql, const std::function<void(const Row&)>& visit) {
  sqlite3_stmt* statement = nullptr;
  int status = sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &statement, nullptr);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  if (status == SQLITE_OK) {
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) visit(Row(statement));
  }
  if (status == SQLITE_TOOBIG) {
    fail(ExitStatus::bad_input, "a name is longer than the limit of {}", format_bytes(max_name_bytes));
  }
  is_damaged_ = is_damaged_ || status != SQLITE_DONE;
}

}  // namespace gpuspan::trace
