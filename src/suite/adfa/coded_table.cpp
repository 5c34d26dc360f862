#include "suite/adfa/coded_table.hpp"

#include <algorithm>

#include "base/range.hpp"
#include "suite/harness/pulse.hpp"

namespace gpuspan::suite::adfa {
namespace {

template <typename Code>
std::vector<Code>& make_room(CodedTable& table) {
  return table.codes.emplace<std::vector<Code>>(round_up(table.states, tile_states) * table.classes());
}

template <typename Code>
void copy_targets(const Dfa& dfa, CodedTable& table) {
  std::vector<Code>& codes = make_room<Code>(table);
  for (size_t state = 0; state < table.states; ++state) {
    Code* column = &codes[table.index(state, 0)];
    for (size_t c = 0; c < dfa.classes; ++c)
      column[c * tile_states] = static_cast<Code>(dfa.next[state * dfa.classes + c]);
  }
}

/// False if a class has too many targets.
bool number_targets(const Dfa& dfa, size_t most_codes, CodedTable& table) {
  std::vector<uint16_t>& codes = make_room<uint16_t>(table);
  std::vector<int32_t> code_of(table.states);
  for (size_t byte_class = 0; byte_class < dfa.classes; ++byte_class) {
    std::ranges::fill(code_of, -1);
    size_t count = 0;
    for (size_t state = 0; state < table.states; ++state) {
      int32_t& code = code_of[dfa.next[state * dfa.classes + byte_class]];
      if (code < 0) code = static_cast<int32_t>(count++);
      codes[table.index(state, byte_class)] = static_cast<uint16_t>(code);
    }
    if (count > most_codes) return false;
    pulse::tick();
  }
  return true;
}

}  // namespace

CodedTable CodedTable::make(const Dfa& dfa, size_t most_narrow_codes) {
  CodedTable table{dfa.states(), dfa.class_sizes()};
  if (table.states <= most_narrow_codes) {
    copy_targets<uint16_t>(dfa, table);
  } else if (!number_targets(dfa, most_narrow_codes, table)) {
    copy_targets<uint32_t>(dfa, table);
  }
  return table;
}

}  // namespace gpuspan::suite::adfa
