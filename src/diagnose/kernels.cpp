#include "diagnose/kernels.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <memory>

#include "base/text.hpp"

namespace gpuspan::diagnose {
namespace {

std::string demangled(const std::string& name) {
  // The demangler's time and stack are not bounded for long names.
  if (!name.starts_with("_Z") || name.size() > 2000) return name;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : name;
}

bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::string_view functor_in(std::string_view arguments) {
  std::string_view found;
  while (!arguments.empty()) {
    const std::string_view word(arguments.begin(), std::ranges::find_if_not(arguments, is_word));
    const auto holds = [&](std::string_view part) { return word.find(part) != std::string_view::npos; };
    const bool is_wrapper =
        word.starts_with("gpu_kernel") || word.ends_with("naryFunctor") || word == "ReduceOp";
    if (!is_wrapper && (holds("Functor") || holds("_kernel") || holds("_cuda") || word.ends_with("Ops"))) {
      found = word;
      break;
    }
    arguments.remove_prefix(std::max<size_t>(word.size(), 1));
  }
  return found;
}

}  // namespace

std::string readable_kernel_name(const std::string& name) {
  std::string full = demangled(name);
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  for (size_t at = full.find(anonymous); at != std::string::npos; at = full.find(anonymous, at))
    full.erase(at, anonymous.size());
  const size_t end = std::min(full.find_first_of("<("), full.size());
  std::string_view own = std::string_view(full).substr(0, end);
  if (own.starts_with("void ")) own.remove_prefix(5);
  own.remove_prefix(own.rfind(':') + 1);
  if (own.empty()) return shortened(full, 90);

  std::string text(own);
  const std::string_view arguments = std::string_view(full).substr(end);
  if (arguments.starts_with('<')) {
    // CUTLASS names every kernel alike, and its first template argument says which it is.
    const std::string_view telling = own.starts_with("Kernel")
                                         ? arguments.substr(1, arguments.find_first_of("<,>", 1) - 1)
                                         : functor_in(arguments);
    if (!telling.empty()) text.append("<").append(telling).append(">");
  }
  return shortened(text, 90);
}

std::vector<KernelTotal> total_kernels(const trace::Trace& trace) {
  std::vector<KernelTotal> by_name(trace.names.size());
  for (const trace::Process& process : trace.processes) {
    for (const trace::GpuOperation& operation : process.gpu_operations) {
      if (operation.kind != trace::GpuKind::kernel && operation.kind != trace::GpuKind::graph) continue;
      ++by_name[operation.name].count;
      by_name[operation.name].ns += operation.end_ns - operation.start_ns;
    }
  }
  std::map<std::string, KernelTotal> merged;
  for (size_t name = 0; name < by_name.size(); ++name) {
    if (by_name[name].count == 0) continue;
    KernelTotal& total = merged[readable_kernel_name(trace.names[name])];
    total.count += by_name[name].count;
    total.ns += by_name[name].ns;
  }
  std::vector<KernelTotal> all;
  all.reserve(merged.size());
  for (const auto& [name, total] : merged) all.push_back({name, total.count, total.ns});
  std::ranges::stable_sort(all, std::greater(), &KernelTotal::ns);
  return all;
}

}  // namespace gpuspan::diagnose
