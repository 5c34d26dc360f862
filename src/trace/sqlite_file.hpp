#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace gpuspan::trace {

/// Reads whole tables from a database that may be cut off, damaged or hostile.
class SqliteFile {
 public:
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

    [[nodiscard]] std::optional<int64_t> integer(int column) const;
    /// Lasts as long as the row.
    [[nodiscard]] std::string_view text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  explicit SqliteFile(const std::filesystem::path& path);

  /// A missing table has no rows, and a missing column is NULL. Stops at the first damaged page.
  void for_each_row(std::string_view table, const std::vector<std::string_view>& columns,
                    const std::function<void(const Row&)>& visit);

  [[nodiscard]] bool has_table(std::string_view table) const;
  /// Whether any read so far has met damage.
  [[nodiscard]] bool is_damaged() const { return is_damaged_; }

 private:
  void query(const std::string& sql, const std::function<void(const Row&)>& visit);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
  std::vector<std::string> tables_;
  bool is_damaged_ = false;
};

}  // namespace gpuspan::trace
