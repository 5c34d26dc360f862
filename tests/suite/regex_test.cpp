#include <regex>
#include <set>

#include "base/random.hpp"
#include "suite/adfa/compile.hpp"
#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

class Rules : public WithFiles {
 protected:
  static suite::adfa::Dfa compile(const Words& rules) {
    suite::adfa::Nfa nfa;
    for (const std::string& rule : rules) nfa.add(suite::adfa::parse_rule(rule));
    return minimise(determinise(std::move(nfa), {100000, 1e9}));
  }

  /// The rules with a match that ends where the text does.
  static std::vector<uint32_t> accepted(const suite::adfa::Dfa& dfa, std::string_view text) {
    uint32_t state = 0;
    for (const char byte : text) state = dfa.row(state)[dfa.class_of[static_cast<uint8_t>(byte)]];
    return dfa.accept_sets[dfa.accept_set_of[state]];
  }

  static bool matches(const std::string& rule, std::string_view text) {
    return !accepted(compile({rule}), text).empty();
  }

  /// Moore's algorithm, which is slow and plain.
  static size_t distinguishable_states(const suite::adfa::Dfa& dfa) {
    std::vector<uint32_t> group = dfa.accept_set_of;
    for (size_t count = 0;;) {
      std::map<std::vector<uint32_t>, uint32_t> groups;
      std::vector<uint32_t> refined;
      for (size_t state = 0; state < dfa.states(); ++state) {
        std::vector<uint32_t> signature{group[state]};
        for (const uint32_t target : dfa.row(state)) signature.push_back(group[target]);
        refined.push_back(groups.emplace(signature, groups.size()).first->second);
      }
      if (std::exchange(count, groups.size()) == groups.size()) return count;
      group = refined;
    }
  }

  std::string random_pattern(int depth) {
    static const Words atoms{"a", "b", "c", ".", "[ab]", "[^a]"};
    static const Words repeats{"", "", "", "", "*", "+", "?", "{2}", "{0,2}", "{1,3}", "{2,}", "{0}"};
    std::string text;
    for (uint64_t parts = random.between(1, 3); parts > 0; --parts) {
      const bool is_group = depth > 0 && random.below(4) == 0;
      text += is_group ? "(" + random_pattern(depth - 1) + "|" + random_pattern(depth - 1) + ")"
                       : atoms[random.below(atoms.size())];
      text += repeats[random.below(repeats.size())];
    }
    return text;
  }

  std::string refusal(const std::string& rule) {
    return message_of([&] { suite::adfa::read_rules(write("in.re", "# first\n\n" + rule + "\n")); });
  }

  Random random{6};
};

TEST_F(Rules, RandomSetsMatchAsTheStandardLibraryDoesAndAreMinimal) {
  for (int trial = 0; trial < 150; ++trial) {
    Words rules(random.between(1, 3));
    std::vector<std::regex> oracles;
    for (std::string& rule : rules) {
      rule = random_pattern(1);
      if (random.below(3) == 0) rule.insert(0, "^");
      oracles.emplace_back(rule + "$");
    }
    const suite::adfa::Dfa dfa = compile(rules);
    ASSERT_EQ(distinguishable_states(dfa), dfa.states()) << ::testing::PrintToString(rules);
    for (std::string text; random.below(60) > 0; text += "abcd"[random.below(4)]) {
      if (text.size() == 8) text.clear();
      std::vector<uint32_t> expected;
      for (uint32_t i = 0; i < rules.size(); ++i) {
        if (std::regex_search(text, oracles[i])) expected.push_back(i + 1);
      }
      ASSERT_EQ(accepted(dfa, text), expected) << ::testing::PrintToString(rules) << " on " << text;
    }
  }
}

TEST_F(Rules, EscapesAndClassesMeanWhatTheManualSays) {
  EXPECT_TRUE(matches(R"(^\x41\101\0\t\/\d\w\s)", std::string_view("AA\0\t/7_\f", 8)));
  EXPECT_FALSE(matches(R"(\s)", "\v"));
  EXPECT_TRUE(matches("^.", "\n"));
  EXPECT_TRUE(matches("^[]a-][[:upper:]][\\d-]", "]Q-"));
  EXPECT_TRUE(matches("(?i)^a[b-c]", "AC"));
  EXPECT_FALSE(matches("(?i)[^a]", "A"));
  EXPECT_TRUE(matches("^a{x}$\\1b+?", "a{x}$1bb"));
  EXPECT_TRUE(matches("^/bin/sh\\ ", "/bin/sh "));
}

TEST_F(Rules, FilesAsPeopleSaveThemReadAsCleanOnes) {
  const auto table = [](const std::string& file) {
    return minimise(determinise(suite::adfa::read_rules(file).nfa, {1000, 1e9})).next;
  };
  const auto clean = table(write("clean", "ab+\n^c\n"));
  EXPECT_EQ(table(write("saved", "\xEF\xBB\xBF# note\r\nab+\r\n \t\r\n  # note\r\n^c")), clean);
  EXPECT_EQ(table(write_gzip("packed", "ab+\n^c\n")), clean);
}

TEST_F(Rules, WhatCannotBeMatchedOrIsUnclearIsRefusedWithItsPlace) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"(a)b\\1", "column 5: a back-reference"},
      {"a\\k<n>", "column 2: a back-reference"},
      {"a(?=b)", "column 2: look-around"},
      {"\\bword", "column 1: \\b is not"},
      {"(ab", "column 1: this '(' is never"},
      {"ab)", "column 3: this ')'"},
      {"a[bc", "column 2: this '[' is never"},
      {"a[", "column 2: this '[' is never"},
      {"[z-a]", "column 4: this range"},
      {"*a", "column 1: there is nothing"},
      {"a**", "column 3: there is nothing"},
      {"a{3,2}", "column 2: the counts"},
      {"a{99999999999999999999999}", "column 2: a count is past"},
      {"\\x4", "column 1: \\x needs"},
      {"a\\", "column 2: the rule ends"},
      {"a^b", "column 2: '^' anchors only"},
      {"^a|b", "column 1: '^' could anchor"},
      {"/abc/i", "column 1: this looks like /pattern/"},
      {"abc ", "column 4: a blank"},
      {"a\\\\ ", "column 4: a blank"},
      {"12:/abc/i", "column 4: this looks like"},
      {"\xC3\xA9+", "column 3: this would repeat only"},
      {"[:digit:]", "column 1: a POSIX class goes"},
      {"a\\12", "column 2: this could be an octal"},
      {"alert tcp any any -> any 80 (pcre:x; sid:1;)", "column 1: this is a whole Snort rule"},
      {"[\xC3\xA9]", "column 2: a class holds single bytes"},
      {std::string(5000, '('), "column 202: groups are nested"},
      {"((a{999}){999}){999}", "with repeats written out"}};
  for (const auto& [rule, cause] : cases) EXPECT_THAT(refusal(rule), HasSubstr("in.re:3: " + cause));
  EXPECT_THAT(refusal(">seq\nACGTACGTACGTACGTACGT"), HasSubstr("in.re:4: this looks like FASTA"));
  EXPECT_THAT(refusal(""), HasSubstr("has no rules"));
}

}  // namespace
}  // namespace gpuspan::test
