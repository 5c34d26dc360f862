#include "suite/nw/fasta.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.hpp"
#include "base/line_reader.hpp"
#include "base/text.hpp"
#include "suite/harness/pulse.hpp"

namespace gpuspan::suite::nw {
namespace {

constexpr std::string_view blanks = " \t\v\f";
constexpr std::string_view protein_only = "EFIJLOPQZ";

/// How far some letters look like nucleotides.
struct Composition {
  size_t letters = 0;
  size_t bases = 0;    ///< A, C, G, T and U.
  size_t unknown = 0;  ///< N and X, which both alphabets have.
  size_t first_protein_line = 0;
  char first_protein_letter = 0;

  void add(char letter, size_t line) {
    ++letters;
    bases += static_cast<size_t>(letter == 'A' || letter == 'C' || letter == 'G' || letter == 'T' ||
                                 letter == 'U');
    unknown += static_cast<size_t>(letter == 'N' || letter == 'X');
    if (first_protein_line == 0 && protein_only.find(letter) != std::string_view::npos) {
      first_protein_line = line;
      first_protein_letter = letter;
    }
  }

  [[nodiscard]] bool mostly_bases() const { return bases * 4 >= (letters - unknown) * 3; }
};

class FastaReader {
 public:
  FastaReader(const std::filesystem::path& path, size_t max_letters)
      : lines_(path, max_letters + 65536), max_letters_(max_letters) {
    while (lines_.next()) {
      std::string_view line = lines_.line();
      line.remove_prefix(std::min(line.find_first_not_of(blanks), line.size()));
      if (line.starts_with('>')) {
        end_record();
        header_line_ = lines_.line_number();
      } else if (!line.empty() && !line.starts_with(';')) {
        read_letters(line);
      }
      pulse::tick();
    }
    end_record();
    if (sequences_.size() < 2) {
      fail(ExitStatus::bad_input, "{}: the file has {}, and aligning needs at least 2", path.string(),
           counted(sequences_.size(), "FASTA record"));
    }
  }

  Sequences encode(std::optional<Alphabet> chosen) && {
    sequences_.alphabet = chosen ? *chosen : detect_alphabet();
    const bool is_dna = sequences_.alphabet == Alphabet::dna;
    if (is_dna && whole_.first_protein_line != 0) {
      lines_.refuse_at(
          whole_.first_protein_line,
          fmt::format("'{}' is not a nucleotide{}", whole_.first_protein_letter,
                      chosen ? "" : ", though most of the file is; for proteins, add --alphabet protein"));
    }
    const std::string_view letters = letters_of(sequences_.alphabet);
    std::array<uint8_t, 256> code_of{};
    code_of.fill(static_cast<uint8_t>(letters.size() - 1));
    for (size_t code = 0; code < letters.size(); ++code) code_of[letters[code]] = static_cast<uint8_t>(code);
    code_of['U'] = code_of[is_dna ? 'T' : 'C'];  // Uracil, or selenocysteine.
    for (uint8_t& letter : sequences_.codes) letter = code_of[letter];
    return std::move(sequences_);
  }

 private:
  void read_letters(std::string_view line) {
    if (header_line_ == 0) {
      lines_.refuse(line.starts_with('@')
                        ? "this looks like FASTQ; convert it to FASTA, as with 'seqtk seq -a'"
                        : "this is not FASTA, whose records start with a '>' line");
    }
    for (const char byte : line) {
      const auto letter = static_cast<char>(std::toupper(static_cast<unsigned char>(byte)));
      if (letter >= 'A' && letter <= 'Z') {
        add_letter(letter);
      } else if (byte == '*') {
        stop_line_ = lines_.line_number();
      } else if (blanks.find(byte) == std::string_view::npos) {
        refuse_byte(byte);
      }
    }
  }

  void add_letter(char letter) {
    if (stop_line_ != 0) lines_.refuse_at(stop_line_, "a stop, '*', may come only at the end of a sequence");
    if (sequences_.codes.size() == max_letters_) {
      lines_.refuse(fmt::format("the file passes the limit of {} letters", max_letters_));
    }
    sequences_.codes.push_back(letter);
    record_.add(letter, lines_.line_number());
    whole_.add(letter, lines_.line_number());
  }

  [[noreturn]] void refuse_byte(char byte) const {
    if (byte == '-' || byte == '.')
      lines_.refuse(fmt::format("'{}' is a gap; give sequences that are not aligned", byte));
    if (byte == '>') lines_.refuse("'>' within a line; a header needs a line of its own");
    lines_.refuse(describe_byte(byte) + " is not a sequence letter");
  }

  void end_record() {
    if (header_line_ == 0) return;
    if (record_.letters == 0) lines_.refuse_at(header_line_, "this record has no sequence");
    // Proteins of 50 letters or more are not made of A, C, G and T alone.
    if (dna_line_ == 0 && record_.bases >= 50 && record_.bases + record_.unknown == record_.letters) {
      dna_line_ = header_line_;
    }
    if (protein_line_ == 0 && !record_.mostly_bases() &&
        record_.letters - record_.bases - record_.unknown >= 3) {
      protein_line_ = header_line_;
    }
    sequences_.starts.push_back(sequences_.codes.size());
    record_ = {};
    stop_line_ = 0;
  }

  [[nodiscard]] Alphabet detect_alphabet() const {
    const auto ask = [&](size_t line, std::string_view doubt) {
      lines_.refuse_at(line, fmt::format("{}; choose with --alphabet protein or --alphabet dna", doubt));
    };
    if (whole_.mostly_bases()) {
      if (protein_line_ != 0)
        ask(protein_line_, "this record looks like protein, and the file as a whole like DNA");
      return Alphabet::dna;
    }
    if (dna_line_ != 0) ask(dna_line_, "this record looks like DNA, and the file as a whole does not");
    if (whole_.first_protein_line == 0) ask(1, "these letters could be protein or DNA");
    return Alphabet::protein;
  }

  LineReader lines_;
  size_t max_letters_;
  Sequences sequences_;  ///< Upper-case letters until they are encoded.
  Composition record_;
  Composition whole_;
  size_t header_line_ = 0;
  size_t stop_line_ = 0;
  size_t dna_line_ = 0;
  size_t protein_line_ = 0;
};

}  // namespace

Sequences read_fasta(const std::filesystem::path& path, std::optional<Alphabet> alphabet,
                     size_t max_letters) {
  return FastaReader(path, max_letters).encode(alphabet);
}

}  // namespace gpuspan::suite::nw
