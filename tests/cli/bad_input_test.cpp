#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

class BadInput : public WithFiles {
 protected:
  static void expect_refusal(const Words& arguments, const std::string& cause) {
    const Finished finished = run(bench_command(arguments + Words{"--device", "cpu"}));
    EXPECT_EQ(finished.status, 2) << cause;
    EXPECT_EQ(finished.out, "") << cause;
    EXPECT_THAT(finished.error, HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(finished.error, '\n'), 1) << finished.error;
  }
};

TEST_F(BadInput, OptionsAreCheckedBeforeAnythingRuns) {
  expect_refusal({"fft"}, "'fft' is not a workload");
  expect_refusal({"--colour", "red"}, "--colour");
  expect_refusal({"--size", "-1"}, "--size takes a whole number");
  expect_refusal({"--size", "1e3"}, "not '1e3'");
  expect_refusal({"--ranks", "1,0"}, "--ranks takes a whole number");
  expect_refusal({"--timeout", "5"}, "is not a time");
  expect_refusal({"--tune", "warp=1"}, "the keys are mm_panel");
  expect_refusal({"mm", "--gaps", "linear"}, "--gaps is an option of nw");
  expect_refusal({"--input", "x.fa"}, "--input needs one workload");
  expect_refusal({"nw", "--input", ""}, "empty value");
  expect_refusal({"nw", "--input", "x.fa", "--size", "3"}, "excludes");
  expect_refusal({"nw", "--input", "-"}, "not a pipe");
  expect_refusal({"nw", "--gap-open", "41"}, "from 1 to 40");
  expect_refusal({"nw", "--gap-open", "1", "--gap-extend", "2", "--size", "3"}, "may not cost more");
  expect_refusal({"--json", path("absent/out.json")}, "cannot write");
  expect_refusal({"--html", path("absent/out.html")}, "cannot write");
  expect_refusal({"--html", ""}, "empty value");
  expect_refusal({"--json", path("out"), "--html", path("./out")}, "given twice");
  expect_refusal({"--json", "-", "--html", "/dev/stdout"}, "cannot both go to standard output");
  expect_refusal({"nw", "--output", path("")}, "it is a folder");
}

TEST_F(BadInput, AnInputIsNeverOverwritten) {
  const std::string input = write("in.fa", ">a\nAC\n>b\nAG\n");
  std::filesystem::create_symlink(input, path("link"));
  expect_refusal({"nw", "--input", input, "--output", path("link")}, "would be overwritten");
  expect_refusal({"nw", "--input", input, "--json", input}, "would be overwritten");
  EXPECT_EQ(read_file(input), ">a\nAC\n>b\nAG\n");
}

TEST_F(BadInput, AFileIsNamedWithItsLineOnAnyRankCountAndOldResultsStay) {
  const Words outputs{"--output", write("old", "kept"), "--json", write("old.json", "kept")};
  for (const std::string& ranks : {std::string("1"), ranks_or_one("3"), ranks_or_one("2,3")}) {
    expect_refusal(Words{"nw", "--input", write("in.fq", "@r\nACGT\n"), "--ranks", ranks} + outputs,
                   "in.fq:1: this looks like FASTQ");
  }
  expect_refusal(Words{"adfa", "--input", write("in.re", "ok\n(a)\\1\n")} + outputs,
                 "in.re:2: column 4: a back-reference");
  expect_refusal(Words{"nw", "--input", path("absent")} + outputs, "absent: No such file");
  EXPECT_EQ(read_file(path("old")), "kept");
  EXPECT_EQ(read_file(path("old.json")), "kept");
}

TEST_F(BadInput, WhatIsTooLargeIsRefusedWithTheLimit) {
  expect_refusal({"mm", "--size", "3000000"}, "that is free");
  expect_refusal({"mm", "--size", "999999999999"}, "past the limit of 16777216");
  expect_refusal({"nw", "--size", "9000000"}, "that is free");
  expect_refusal({"nw", "--wavefront", "--size", "400000000"}, "a score could overflow");
  expect_refusal({"nw", "--size", "1"}, "at least 2");
  expect_refusal({"adfa", "--size", "999999999"}, "past the limit of 3000000");
  expect_refusal({"adfa", "--input", write("in.re", "a.{40}b\n")},
                 "in.re: the DFA passes the limit of 1000000 states");
}

}  // namespace
}  // namespace gpuspan::test
