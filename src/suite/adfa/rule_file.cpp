#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/line_reader.hpp"
#include "suite/adfa/compile.hpp"

namespace gpuspan::suite::adfa {

RuleSet read_rules(const std::filesystem::path& path) {
  constexpr size_t max_rule_bytes = size_t{1} << 20U;
  RuleSet rules;
  bool starts_as_fasta = false;
  for (LineReader lines(path, max_rule_bytes); lines.next();) {
    const size_t first = lines.line().find_first_not_of(" \t");
    if (first == std::string_view::npos || lines.line()[first] == '#') continue;
    if (rules.nfa.rules() == 0) starts_as_fasta = lines.line().starts_with('>');
    if (rules.nfa.rules() == 1 && starts_as_fasta && lines.line().size() >= 10 &&
        std::ranges::all_of(lines.line(), [](unsigned char c) { return std::isalpha(c) != 0; })) {
      lines.refuse("this looks like FASTA, which is for nw; if these are rules, start the first with \\>");
    }
    try {
      const Rule rule = parse_rule(lines.line());
      rules.nfa.add(rule);
      if (rule.has_bare_dollar && rules.first_bare_dollar_line == 0)
        rules.first_bare_dollar_line = lines.line_number();
    } catch (const RuleError& error) {
      lines.refuse(error.what());
    }
  }
  if (rules.nfa.rules() == 0) fail(ExitStatus::bad_input, "{}: the file has no rules", path.string());
  return rules;
}

}  // namespace gpuspan::suite::adfa
