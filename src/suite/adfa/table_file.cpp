#include "suite/adfa/table_file.hpp"

#include <fmt/format.h>

#include "base/atomic_file.hpp"
#include "suite/harness/pulse.hpp"

namespace gpuspan::suite::adfa {
namespace {

/// Neighbouring labelled bytes with one target make a range.
std::vector<std::string> labels(const Dfa& dfa, size_t state, std::optional<uint32_t> fallback) {
  const auto label_at = [&](size_t byte) -> std::optional<uint32_t> {
    const uint32_t target = dfa.next[state * dfa.classes + dfa.class_of[byte]];
    if (fallback && dfa.next[*fallback * dfa.classes + dfa.class_of[byte]] == target) return std::nullopt;
    return target;
  };
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < 256; first = ++last) {
    const auto target = label_at(first);
    if (!target) continue;
    while (last < 255 && label_at(last + 1) == target) ++last;
    ranges.push_back(first == last ? fmt::format("{}:{}", first, *target)
                                   : fmt::format("{}-{}:{}", first, last, *target));
  }
  return ranges;
}

}  // namespace

void write_table(const std::filesystem::path& path, const Dfa& dfa, const Compression& compression) {
  AtomicFile file(path);
  file.write("state\tdefault\taccepts\tlabelled\n");
  for (size_t state = 0; state < dfa.states(); ++state) {
    const auto fallback = compression.default_of(state);
    file.write(fmt::format("{}\t{}\t{}\t{}\n", state, fallback ? int64_t{*fallback} : -1,
                           fmt::join(dfa.accept_sets[dfa.accept_set_of[state]], ","),
                           fmt::join(labels(dfa, state, fallback), " ")));
    pulse::tick();
  }
  file.commit();
}

}  // namespace gpuspan::suite::adfa
