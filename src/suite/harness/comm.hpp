#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace gpuspan::suite {

using Bytes = std::span<std::byte>;

template <typename Container>
Bytes bytes_of(Container& values) {
  return std::as_writable_bytes(std::span(values));
}

/// A transfer in flight. Its memory is not to be touched until it has finished.
class Pending {
 public:
  virtual ~Pending() = default;
  /// Moves the transfer along, and says whether it has finished.
  virtual bool test() = 0;
  virtual void wait() = 0;
};

/// A group of ranks. All are called from the main thread, and take any number of bytes unless they say so.
class Comm {
 public:
  virtual ~Comm() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  /// Whether MPI says that it can send from and receive into GPU memory.
  [[nodiscard]] virtual bool takes_device_pointers() const = 0;

  virtual std::unique_ptr<Comm> split(int colour) = 0;
  virtual std::unique_ptr<Comm> split_by_host() = 0;

  virtual void barrier() = 0;
  virtual std::unique_ptr<Pending> start_broadcast(Bytes data, int root) = 0;
  virtual std::unique_ptr<Pending> start_send(Bytes data, int to) = 0;
  virtual void receive(Bytes data, int from) = 0;
  /// Adds the ranks' values, modulo 2^64.
  virtual void sum(std::span<uint64_t> values) = 0;
  /// Rank r gives `data[offsets[r]]` up to `data[offsets[r + 1]]`. Under 2 GiB in all.
  virtual void all_gather(Bytes data, std::span<const size_t> offsets) = 0;
  /// Ends every rank. Returns only where there are no others.
  virtual void abort(int status) = 0;

  /// Gives every rank a copy of rank 0's value, or of its vector or string.
  template <typename Value>
  void share_value(Value& value) {
    start_broadcast(std::as_writable_bytes(std::span(&value, 1)), 0)->wait();
  }
  template <typename Container>
  void share(Container& values) {
    size_t count = values.size();
    share_value(count);
    values.resize(count);
    start_broadcast(bytes_of(values), 0)->wait();
  }

  uint64_t total(uint64_t value);
  /// Every rank's text, in rank order.
  std::vector<std::string> exchange(const std::string& text);
  /// The lowest rank's text that is not empty, if any.
  std::string first_text(const std::string& text);
};

std::unique_ptr<Comm> single_rank();

/// The whole job. MPI ends when this is destroyed, which is after every group made from it.
std::unique_ptr<Comm> start_mpi();

}  // namespace gpuspan::suite
