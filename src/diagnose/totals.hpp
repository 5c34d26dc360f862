#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/trace.hpp"

namespace gpuspan::diagnose {

/// Counts and sums over a whole job. docs/traces.md defines each.
struct Totals {
  int64_t kernel_count = 0;
  int64_t kernel_ns = 0;
  int64_t memcpy_count = 0;
  int64_t h2d_count = 0;
  int64_t h2d_bytes = 0;
  int64_t d2h_count = 0;
  int64_t d2h_bytes = 0;
  int64_t d2d_count = 0;
  int64_t d2d_bytes = 0;
  int64_t p2p_count = 0;
  int64_t p2p_bytes = 0;
  int64_t other_count = 0;
  int64_t other_bytes = 0;
  int64_t memcpy_without_bytes = 0;  ///< Above 0, the byte sums are lower bounds.
  int64_t memset_count = 0;
  int64_t devices = 0;
  int64_t busy_ns = 0;  ///< Summed over devices, so it can exceed `span_ns`.
  int64_t span_ns = 0;
  int64_t api_calls = 0;
  int64_t gpu_ops_without_launch = 0;
};

Totals total_up(const trace::Trace& trace);

/// Every field under its own name, in order.
std::vector<std::pair<std::string_view, int64_t>> named_totals(const Totals& totals);

}  // namespace gpuspan::diagnose
