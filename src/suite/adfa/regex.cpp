#include "suite/adfa/regex.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <utility>

namespace gpuspan::suite::adfa {
namespace {

constexpr size_t max_nesting = 200;
constexpr size_t max_repeat = 65535;

ByteSet byte_range(size_t first, size_t last) { return ByteSet().set() >> (255 - (last - first)) << first; }

/// From the ends of ranges, as "09af".
ByteSet ranges(std::string_view ends) {
  ByteSet set;
  for (size_t i = 0; i < ends.size(); i += 2) set |= byte_range(ends[i], ends[i + 1]);
  return set;
}

ByteSet with_both_cases(const ByteSet& set) {
  return set | (set & ranges("AZ")) << 32 | (set & ranges("az")) >> 32;
}

/// An escape or a plain byte. Only a single byte can end a range.
struct Item {
  ByteSet set;
  std::optional<size_t> byte;

  static Item single(size_t value) { return {ByteSet().set(value), value}; }
};

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Rule parse() && {
    refuse_other_conventions();
    ignores_case_ = take("(?i)");
    rule_.is_anchored = take("^");
    rule_.pattern = choice(0);
    if (!at_end()) refuse("this ')' closes no group");
    if (rule_.is_anchored && rule_.pattern.parts.size() > 1) {
      refuse_at(0, "'^' could anchor the first alternative or all of them; write ^(a|b), or two rules");
    }
    if (digit_escape_ && has_group_) refuse_at(*digit_escape_, "a back-reference, which no DFA can match");
    return std::move(rule_);
  }

 private:
  [[noreturn]] static void refuse_at(size_t offset, std::string_view cause) {
    throw RuleError(fmt::format("column {}: {}", offset + 1, cause));
  }
  [[noreturn]] void refuse(std::string_view cause) const { refuse_at(at_, cause); }

  [[nodiscard]] bool at_end() const { return at_ == text_.size(); }
  [[nodiscard]] bool sees(std::string_view token) const { return text_.substr(at_).starts_with(token); }
  bool take(std::string_view token) {
    const bool seen = sees(token);
    if (seen) at_ += token.size();
    return seen;
  }

  std::optional<size_t> take_number(int base, size_t most_digits) {
    const std::string_view digits = text_.substr(at_, most_digits);
    size_t value = SIZE_MAX - 1;
    const char* end = std::from_chars(digits.begin(), digits.end(), value, base).ptr;
    at_ += end - digits.begin();
    return end == digits.begin() ? std::nullopt : std::optional(value);
  }

  [[nodiscard]] bool is_escaped(size_t offset) const {
    const size_t before_backslashes = text_.substr(0, offset).find_last_not_of('\\');
    return (offset - (before_backslashes + 1)) % 2 == 1;
  }

  /// These would parse, and silently mean something that the writer may not have meant.
  void refuse_other_conventions() const {
    for (const size_t edge : {size_t{0}, text_.size() - 1}) {
      if ((text_[edge] != ' ' && text_[edge] != '\t') || is_escaped(edge)) continue;
      refuse_at(edge, "a blank at the edge of a rule; remove it, or write \\x20 or \\t to match it");
    }
    // Hyperscan's files put a number and a colon before the first slash.
    const size_t opening = text_.find('/');
    const size_t closing = text_.rfind('/');
    const bool is_opened = opening == 0 || (opening == text_.find_first_not_of("0123456789") + 1 &&
                                            opening > 1 && text_[opening - 1] == ':');
    if (is_opened && closing > opening + 1 && closing != std::string_view::npos && !is_escaped(closing) &&
        text_.find_first_not_of("gimsuxABCDEGHIKLMOPRSUVWY8", closing + 1) == std::string_view::npos) {
      refuse_at(
          opening,
          "this looks like /pattern/flags; remove the slashes and use (?i), or write \\/ to match a slash");
    }
    if (text_.find(" -> ") != std::string_view::npos && text_.find("sid:") != std::string_view::npos &&
        text_.ends_with(";)")) {
      refuse_at(0, "this is a whole Snort rule; give only its pattern");
    }
  }

  Pattern choice(size_t depth) {
    if (depth > max_nesting) refuse(fmt::format("groups are nested past the limit of {}", max_nesting));
    Pattern alternatives{.kind = Pattern::Kind::choice};
    do {
      Pattern& sequence = alternatives.parts.emplace_back();
      while (!at_end() && !sees("|") && !sees(")")) sequence.parts.push_back(repeated(atom(depth)));
    } while (take("|"));
    return alternatives;
  }

  Pattern atom(size_t depth) {
    const size_t start = at_;
    if (sees("(")) return group(depth);
    if (take_bounds()) refuse_at(start, "there is nothing to repeat");
    if (sees("^")) refuse("'^' anchors only at the start of a rule; write \\^ to match it");
    rule_.has_bare_dollar = rule_.has_bare_dollar || sees("$");
    if (take(".")) return {.kind = Pattern::Kind::bytes, .bytes = ByteSet().set()};
    return {.kind = Pattern::Kind::bytes, .bytes = sees("[") ? bracket() : cased(item(false).set)};
  }

  Pattern group(size_t depth) {
    const size_t start = at_++;
    if (!take("?:")) {
      if (sees("?=") || sees("?!") || sees("?<=") || sees("?<!"))
        refuse_at(start, "look-around is not supported");
      if (sees("?")) refuse_at(start, "of the (? forms, only (?:...) and a leading (?i) are supported");
      has_group_ = true;
    }
    Pattern inner = choice(depth + 1);
    if (!take(")")) refuse_at(start, "this '(' is never closed");
    return inner;
  }

  /// A brace that opens no bounds stands for itself.
  std::optional<std::pair<size_t, size_t>> take_bounds() {
    if (take("*")) return {{0, Pattern::unbounded}};
    if (take("+")) return {{1, Pattern::unbounded}};
    if (take("?")) return {{0, 1}};
    const size_t start = at_;
    if (!take("{")) return std::nullopt;
    const auto least = take_number(10, text_.size());
    const auto most = take(",") ? take_number(10, text_.size()) : least;
    if ((!least && !most) || !take("}")) {
      at_ = start;
      return std::nullopt;
    }
    if (!least) refuse_at(start, "tools disagree on {,n}; write {0,n}");
    if (std::max(*least, most.value_or(0)) > max_repeat)
      refuse_at(start, fmt::format("a count is past the limit of {}", max_repeat));
    if (most && *most < *least) refuse_at(start, "the counts are out of order");
    return {{*least, most.value_or(Pattern::unbounded)}};
  }

  Pattern repeated(Pattern pattern) {
    const bool follows_high_byte = static_cast<unsigned char>(text_[at_ - 1]) >= 0x80;
    const auto bounds = take_bounds();
    if (!bounds) return pattern;
    if (pattern.kind == Pattern::Kind::bytes && follows_high_byte) {
      refuse_at(at_ - 1, "this would repeat only the last byte of a character; put the character in a group");
    }
    if (sees("+")) refuse("possessive repeats are not supported");
    take("?");  // A lazy repeat matches the same texts.
    Pattern repeat{.kind = Pattern::Kind::repeat, .least = bounds->first, .most = bounds->second};
    repeat.parts.push_back(std::move(pattern));
    return repeat;
  }

  [[nodiscard]] ByteSet cased(const ByteSet& set) const { return ignores_case_ ? with_both_cases(set) : set; }

  ByteSet bracket() {
    const size_t start = at_++;
    if (const size_t close = text_.find(']', at_);
        sees(":") && close != std::string_view::npos && close > at_ + 1 && text_[close - 1] == ':') {
      refuse_at(start, "a POSIX class goes inside a class, as in [[:digit:]]");
    }
    const bool negated = take("^");
    ByteSet set;
    do {
      if (at_end()) refuse_at(start, "this '[' is never closed");
      if (static_cast<unsigned char>(text_[at_]) >= 0x80)
        refuse("a class holds single bytes; write those past ASCII as \\xNN");
      const Item first = sees("[:") || sees("[=") ? posix_class() : item(true);
      set |= first.set;
      if (!first.byte || sees("-]") || at_ + 1 == text_.size() || !take("-")) continue;
      const Item last = item(true);
      if (!last.byte || *last.byte < *first.byte)
        refuse_at(at_ - 1, "this range is out of order, or ends in a class");
      set |= byte_range(*first.byte, *last.byte);
    } while (!take("]"));
    return negated ? ~cased(set) : cased(set);
  }

  Item posix_class() {
    using namespace std::string_view_literals;
    static constexpr std::array<std::pair<std::string_view, std::string_view>, 12> classes{
        {{"[:alnum:]", "09AZaz"},
         {"[:alpha:]", "AZaz"},
         {"[:blank:]", "  \t\t"},
         {"[:cntrl:]", "\x00\x1f\x7f\x7f"sv},
         {"[:digit:]", "09"},
         {"[:graph:]", "!~"},
         {"[:lower:]", "az"},
         {"[:print:]", " ~"},
         {"[:punct:]", "!/:@[`{~"},
         {"[:space:]", "\t\r  "},
         {"[:upper:]", "AZ"},
         {"[:xdigit:]", "09AFaf"}}};
    for (const auto& [name, ends] : classes) {
      if (take(name)) return {ranges(ends)};
    }
    refuse("this is no POSIX class; write \\[ to match a bracket");
  }

  Item item(bool in_class) {
    const auto byte = static_cast<unsigned char>(text_[at_++]);
    return byte == '\\' ? escape(in_class) : Item::single(byte);
  }

  Item escape(bool in_class) {
    const size_t start = at_ - 1;
    if (at_end()) refuse_at(start, "the rule ends in a backslash");
    if (take("x")) {
      const auto value = take_number(16, 2);
      if (!value || at_ != start + 4) refuse_at(start, "\\x needs two hexadecimal digits");
      return Item::single(*value);
    }
    if (const auto octal = take_number(8, 3);
        octal && *octal < 256 && (text_[start + 1] == '0' || at_ == start + 4)) {
      return Item::single(*octal);
    }
    if (at_ > start + 2) refuse_at(start, "this could be an octal byte or a back-reference; write \\xNN");
    at_ = start + 1;
    const char letter = text_[at_++];
    if (const size_t control = std::string_view("aefnrtv").find(letter); control != std::string_view::npos) {
      return Item::single(std::string_view("\a\x1b\f\n\r\t\v")[control]);
    }
    switch (letter) {
      case 'd': return {ranges("09")};
      case 'D': return {~ranges("09")};
      case 'w': return {ranges("09AZ__az")};
      case 'W': return {~ranges("09AZ__az")};
      case 's': return {ranges("\t\n\f\r  ")};
      case 'S': return {~ranges("\t\n\f\r  ")};
      case 'g':
      case 'k': refuse_at(start, "a back-reference, which no DFA can match");
      default: break;
    }
    if (std::string_view("bBAZzGKQEpPhHVRNXCcouUlL").find(letter) != std::string_view::npos) {
      refuse_at(start, fmt::format("\\{} is not supported", letter));
    }
    if (!in_class && letter >= '1' && letter <= '9' && !digit_escape_) digit_escape_ = start;
    return Item::single(static_cast<unsigned char>(letter));
  }

  std::string_view text_;
  size_t at_ = 0;
  Rule rule_;
  bool ignores_case_ = false;
  bool has_group_ = false;
  std::optional<size_t> digit_escape_;  ///< A back-reference if the rule has a group, and else the digit.
};

}  // namespace

Rule parse_rule(std::string_view text) {
  if (text.empty()) throw RuleError("the rule is empty");
  return Parser(text).parse();
}

}  // namespace gpuspan::suite::adfa
