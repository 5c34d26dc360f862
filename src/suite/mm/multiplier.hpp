#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace gpuspan::suite::mm {

/// With bf16 operands, sums and C are single precision.
enum class Precision { fp64, fp32, bf16 };

constexpr size_t result_bytes(Precision precision) { return precision == Precision::fp64 ? 8 : 4; }
constexpr size_t operand_bytes(Precision precision) {
  return precision == Precision::bf16 ? 2 : result_bytes(precision);
}

/// A rank's block of C, which is column-major, and the panels that will be added into it.
struct Shape {
  Precision precision = Precision::fp64;
  size_t rows = 0;
  size_t columns = 0;
  size_t steps = 0;
  size_t max_width = 0;
};

/// `width` columns of A and `width` rows of B, each of them contiguous.
struct Panel {
  const std::byte* a = nullptr;
  const std::byte* b = nullptr;
  size_t width = 0;
};

/// Moves the next panel's transfer along, and says whether it still needs to be.
using Poll = std::function<bool()>;

class Multiplier {
 public:
  virtual ~Multiplier() = default;

  /// Adds the panel's product to `c`; step 0 overwrites it. Keeps calling `poll` meanwhile, and returns when
  /// the panel's memory may be reused. `c` is whole once the last step has returned.
  virtual void multiply(size_t step, const Panel& panel, std::byte* c, const Poll& poll) = 0;
};

std::unique_ptr<Multiplier> make_cpu_multiplier(const Shape& shape, int threads);

}  // namespace gpuspan::suite::mm
