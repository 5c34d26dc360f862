#include "suite/nw/fasta.hpp"

#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

class Fasta : public WithFiles {
 protected:
  /// The alphabet, then each sequence in that alphabet's letters.
  std::string read(std::string_view text, std::optional<suite::nw::Alphabet> alphabet = {},
                   size_t limit = 1000) {
    suite::nw::Sequences sequences = suite::nw::read_fasta(write("in.fa", text), alphabet, limit);
    std::string shown = sequences.alphabet == suite::nw::Alphabet::dna ? "dna" : "protein";
    for (size_t i = 0; i < sequences.size(); ++i) {
      shown += ' ';
      for (const uint8_t code : sequences[i]) shown += letters_of(sequences.alphabet)[code];
    }
    return shown;
  }

  std::string refusal(std::string_view text) {
    return message_of([&] { read(text); });
  }
};

TEST_F(Fasta, FilesAsPeopleSaveThemReadAsCleanOnes) {
  for (const char* text : {">a\nMKLE\n>b\nWFE\n", ">a\r\nMKLE\r\n>b\r\nWFE",
                           "\xEF\xBB\xBF>a\nmkle\n>b\nwfe\n", "\n>a x > y\nMK\n\nLE\n\n>\nW\nF\nE\n\n",
                           ">a\nMKLE*\n>b\nWFE\n*\n", ";note\n>a\n MK LE\t\n>b\nWFE \n"}) {
    EXPECT_EQ(read(text), "protein MKLE WFE") << text;
  }
}

TEST_F(Fasta, RareLettersHaveOneMeaningEach) {
  EXPECT_EQ(read(">a\nACGUacgu\n>b\nACNXRGT\n"), "dna ACGTACGT ACNNNGT");
  EXPECT_EQ(read(">a\nMEUOJ\n>b\nXBZL\n"), "protein MECXX XBZL");
  EXPECT_EQ(read(">a\nNNNNNNNNA\n>b\nNNNN\n"), "dna NNNNNNNNA NNNN");
}

TEST_F(Fasta, TheAlphabetCanBeChosen) {
  EXPECT_EQ(read(">a\nACGT\n>b\nGATN\n", suite::nw::Alphabet::protein), "protein ACGT GATN");
  EXPECT_THAT(message_of([&] { read(">a\nACGT\n>b\nMEL\n", suite::nw::Alphabet::dna); }),
              HasSubstr("in.fa:4: 'E' is not a nucleotide"));
}

TEST_F(Fasta, AnUnclearAlphabetIsNotGuessed) {
  EXPECT_THAT(refusal(">p\n" + std::string(200, 'L') + "\n>d\n" + std::string(60, 'A') + "\n"),
              HasSubstr("in.fa:3: this record looks like DNA"));
  EXPECT_THAT(refusal(">d\nACGTACGTACGTACGT\n>p\nACEGT\n"), HasSubstr("in.fa:4: 'E' is not a nucleotide"));
  EXPECT_THAT(refusal(">d\nACGTACGTACGTACGT\n>p\nMKV\n"),
              HasSubstr("in.fa:3: this record looks like protein"));
  EXPECT_THAT(refusal(">a\nMKV\n>b\nRYW\n"), HasSubstr("could be protein or DNA"));
}

TEST_F(Fasta, AnythingElseIsRefusedWithItsLineAndCause) {
  EXPECT_THAT(refusal("@read\nACGT\n+\nIIII\n"), HasSubstr("in.fa:1: this looks like FASTQ"));
  EXPECT_THAT(refusal("\nACGT\n"), HasSubstr("in.fa:2: this is not FASTA"));
  EXPECT_THAT(refusal(">a\nAC-GT\n>b\nA\n"), HasSubstr("in.fa:2: '-' is a gap"));
  EXPECT_THAT(refusal(">a\nME*\nL\n>b\nA\n"), HasSubstr("in.fa:2: a stop"));
  EXPECT_THAT(refusal(">a\nACGT\n>b\n1 ACGT\n"), HasSubstr("in.fa:4: '1' is not a sequence letter"));
  EXPECT_THAT(refusal(">a\nACGT>b\nACGT\n"), HasSubstr("in.fa:2: '>' within a line"));
  EXPECT_THAT(refusal(">a\n>b\nACGT\n"), HasSubstr("in.fa:1: this record has no sequence"));
  EXPECT_THAT(refusal(">a\nACGT\n"), HasSubstr("has 1 FASTA record"));
  EXPECT_THAT(refusal(""), HasSubstr("has 0 FASTA records"));
  EXPECT_THAT(refusal(">a\n" + std::string(1001, 'A')),
              HasSubstr("in.fa:2: the file passes the limit of 1000 letters"));
}

}  // namespace
}  // namespace gpuspan::test
