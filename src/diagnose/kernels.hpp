#pragma once

#include <string>

#include "trace/trace.hpp"

namespace gpuspan::diagnose {

/// A kernel's name without its return type, namespaces and arguments. Of its template arguments it keeps the
/// functor, which is what tells a framework's generic kernels apart.
std::string readable_kernel_name(const std::string& name);

struct KernelTotal {
  std::string name;
  size_t count = 0;
  int64_t ns = 0;
};

/// By readable name, most time first.
std::vector<KernelTotal> total_kernels(const trace::Trace& trace);

}  // namespace gpuspan::diagnose
