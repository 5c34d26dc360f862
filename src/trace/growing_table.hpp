#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"

namespace gpuspan::trace {

/// Ends a load with a message before the system would end it without one.
class MemoryBudget {
 public:
  explicit MemoryBudget(uint64_t limit_bytes) : limit_bytes_(limit_bytes) {}

  void spend(uint64_t bytes) {
    spent_bytes_ += bytes;
    if (spent_bytes_ <= limit_bytes_) return;
    fail(ExitStatus::bad_input,
         "the trace needs more than the limit of {}, half of the free memory; record fewer steps or load "
         "fewer ranks",
         format_bytes(static_cast<double>(limit_bytes_)));
  }

 private:
  uint64_t limit_bytes_;
  uint64_t spent_bytes_ = 0;
};

/// Collects a table of unknown length. A vector that doubles would hold a large one twice.
template <typename Record>
class GrowingTable {
 public:
  explicit GrowingTable(MemoryBudget& budget) : budget_(&budget) {}

  void add(const Record& record) {
    budget_->spend(sizeof(Record));
    if (last_.size() == block_records) {
      full_.push_back(std::exchange(last_, {}));
      last_.reserve(block_records);
    }
    last_.push_back(record);
  }

  std::vector<Record> take() {
    if (full_.empty()) return std::exchange(last_, {});
    std::vector<Record> all;
    all.reserve(full_.size() * block_records + last_.size());
    full_.push_back(std::exchange(last_, {}));
    for (std::vector<Record>& held : std::exchange(full_, {})) {
      const std::vector<Record> block = std::move(held);
      all.insert(all.end(), block.begin(), block.end());
    }
    return all;
  }

 private:
  /// At 32 MiB or more, glibc returns each block to the system as soon as it is freed.
  static constexpr size_t block_records = 1 << 20;

  MemoryBudget* budget_;
  std::vector<std::vector<Record>> full_;
  std::vector<Record> last_;
};

}  // namespace gpuspan::trace
