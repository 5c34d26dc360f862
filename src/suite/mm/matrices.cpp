#include "suite/mm/matrices.hpp"

#include <bit>
#include <cmath>

#include "base/random.hpp"
#include "decompose/share.hpp"
#include "suite/harness/parallel.hpp"

namespace gpuspan::suite::mm {
namespace {

/// Holds whole numbers up to 256 exactly, so cutting off the low bits loses nothing.
class Bfloat16 {
 public:
  explicit Bfloat16(int64_t value)
      : bits_(static_cast<uint16_t>(std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16U)) {}
  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits_} << 16U); }

 private:
  uint16_t bits_;
};

uint64_t as_integer(double value) {
  const auto whole = std::abs(value) < 0x1p62 ? static_cast<int64_t>(value) : 0;
  return static_cast<double>(whole) == value ? whole : mix(std::bit_cast<uint64_t>(value));
}

}  // namespace

Block::Block(Backend& backend, Range lines, Range along, size_t element_bytes)
    : lines_(lines),
      along_(along),
      element_bytes_(element_bytes),
      memory_(backend.allocate_host(lines.size() * along.size() * element_bytes)) {}

template <typename Action>
void Block::with_elements(Action action) const {
  switch (element_bytes_) {
    case sizeof(double): action(reinterpret_cast<double*>(memory_.get())); break;
    case sizeof(float): action(reinterpret_cast<float*>(memory_.get())); break;
    default: action(reinterpret_cast<Bfloat16*>(memory_.get()));
  }
}

void Block::fill(uint64_t seed, size_t order, int threads) {
  const int sum_bits = element_bytes_ == sizeof(double) ? 53 : 24;
  int bits = (sum_bits - static_cast<int>(std::bit_width(order - 1))) / 2;
  if (element_bytes_ == sizeof(Bfloat16)) bits = std::min(bits, 8);
  with_elements([&]<typename Element>(Element* elements) {
    parallel_for(lines_.size(), threads, [&](size_t line, int /*worker*/) {
      const uint64_t line_seed = mix(mix(seed) + lines_.begin + line) + along_.begin;
      for (size_t i = 0; i < along_.size(); ++i) {
        const auto value = static_cast<int64_t>(mix(line_seed + i)) >> (63 - bits);
        elements[line * along_.size() + i] = static_cast<Element>(value);
      }
    });
  });
}

std::span<std::byte> Block::bytes(Range lines) const {
  const size_t line_bytes = along_.size() * element_bytes_;
  return {memory_.get() + (lines.begin - lines_.begin) * line_bytes, lines.size() * line_bytes};
}

void Block::add_dot_products(std::span<const uint64_t> weights, std::span<uint64_t> sums, int threads) const {
  with_elements([&](const auto* elements) {
    parallel_for(lines_.size(), threads, [&](size_t line, int /*worker*/) {
      uint64_t sum = 0;
      for (size_t i = 0; i < along_.size(); ++i) {
        sum +=
            as_integer(static_cast<double>(elements[line * along_.size() + i])) * weights[along_.begin + i];
      }
      sums[lines_.begin + line] += sum;
    });
  });
}

void Block::add_weighted_lines(std::span<const uint64_t> weights, std::span<uint64_t> sums,
                               int threads) const {
  const size_t parts = divide_up(along_.size(), 512);
  with_elements([&](const auto* elements) {
    parallel_for(parts, threads, [&](size_t part, int /*worker*/) {
      const Range share = decompose::even_share({0, along_.size()}, parts, part, 8);
      for (size_t line = 0; line < lines_.size(); ++line) {
        const uint64_t weight = weights[lines_.begin + line];
        for (size_t i = share.begin; i < share.end; ++i) {
          sums[along_.begin + i] +=
              as_integer(static_cast<double>(elements[line * along_.size() + i])) * weight;
        }
      }
    });
  });
}

}  // namespace gpuspan::suite::mm
