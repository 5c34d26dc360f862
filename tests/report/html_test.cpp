#include <cmath>
#include <cstring>

#include "support/bench_fixture.hpp"
#include "support/made_document.hpp"

namespace gpuspan::test {
namespace {

size_t occurrences_in(const std::string& page, const std::string& text) {
  size_t count = 0;
  for (size_t at = page.find(text); at != std::string::npos; at = page.find(text, at + 1)) ++count;
  return count;
}

/// Without the style and the script.
std::string page_with(const report::Chart& chart) {
  const std::string page = report::render_html({.charts = {chart}});
  return page.substr(page.find("<main>"), page.find("</main>") - page.find("<main>"));
}

TEST(Html, TheVerdictComesFirstAndNothingIsFetched) {
  report::Document document = document_saying("text");
  document.verdict = {"A verdict."};
  document.advice[0].headline = "Some advice";
  document.notes = {"A note."};
  const std::string page = report::render_html(document);
  EXPECT_THAT(
      page, ::testing::ContainsRegex("A verdict.*Some advice.*4.00 KiB.*<polyline.*<canvas.*<table.*A note"));
  EXPECT_THAT(page, Not(::testing::ContainsRegex("://|src=|href=|url\\(|@import|Left out")));
}

TEST(Html, NamesAddNoMarkup) {
  const std::string plain =
      report::render_html(document_saying(std::string(std::strlen(markup_in_a_name), 'a')));
  const std::string hostile = report::render_html(document_saying(markup_in_a_name));
  for (const char* special : {"<", ">", "'", "\""})
    EXPECT_EQ(occurrences_in(hostile, special), occurrences_in(plain, special)) << special;
  EXPECT_THAT(hostile, HasSubstr("&lt;!--&amp;lt;{0}"));
}

TEST(Html, AnyBytesBecomeValidText) {
  const std::string page = report::render_html(document_saying(std::string("a\0\x1b\xff\xe2\x82z", 7)));
  EXPECT_THAT(page, HasSubstr("a\\x00\\x1b\uFFFD\uFFFDz"));
  EXPECT_NO_THROW(nlohmann::json(page).dump());
}

TEST(Html, ALongNameIsCutBetweenCharacters) {
  std::string name = "a";
  while (name.size() < 100'000) name += "€";
  const std::string page = report::render_html(document_saying(name));
  EXPECT_THAT(page, ::testing::AllOf(HasSubstr("€…"), Not(HasSubstr("\uFFFD"))));
  EXPECT_LT(page.size(), 100'000);
}

TEST(Html, CellsReadAsInTheTerminalAndEmptyTablesAreLeftOut) {
  const std::string page = report::render_html(
      {.tables = {{"Full", "full", {{"time", "/ns", report::Format::nanoseconds}}}, {"Empty", "empty", {}}},
       .data = nlohmann::json::parse(R"({"full": [{"ns": 1500}, {"ns": null}], "empty": []})")});
  EXPECT_THAT(page,
              ::testing::AllOf(HasSubstr(">1.50 us<"), HasSubstr(">unknown<"), Not(HasSubstr("Empty"))));
}

TEST(Html, ANameKeepsItsColourFromChartToChart) {
  const std::string page = report::render_html({.charts = {report::BarChart{.series = {"gpu", "a", "b"}},
                                                           report::TimelineChart{.series = {"b", "gpu"}}}});
  EXPECT_EQ(occurrences_in(page, "class='gpu'><span>gpu<"), 2);
  EXPECT_EQ(occurrences_in(page, "class='other1'><span>b<"), 2);
}

TEST(Html, ChartsOfNothingOrOfUnknownValuesStillDraw) {
  for (const report::Chart& chart : std::vector<report::Chart>{
           report::BarChart{}, report::LineChart{}, report::TimelineChart{.lanes = {{}}},
           report::BarChart{.series = {"a", "b"},
                            .bars = {{"zero", {0, 0}}, {"none", {}}, {"odd", {NAN, -1, 3}}}},
           report::LineChart{.lines = {{"odd", {{0, 0}, {NAN, 1}, {1, INFINITY}}}}}}) {
    EXPECT_THAT(page_with(chart), Not(::testing::ContainsRegex("nan|inf|width:-")));
  }
}

TEST(Html, ALaneWithTooManyBucketsKeepsItsLengthAndItsBriefWork) {
  report::TimelineChart::Lane lane{"lane", std::vector<report::TimelineChart::Bucket>(1'000'000)};
  lane.buckets.back() = {2, 1};
  EXPECT_THAT(page_with(report::TimelineChart{.lanes = {lane}}), HasSubstr("00000201'"));
}

TEST(Html, FortyLanesAreShownInFull) {
  report::Document document = document_saying("text");
  auto& lanes = std::get<report::TimelineChart>(document.charts.back()).lanes;
  lanes.resize(40, lanes[0]);
  EXPECT_EQ(occurrences_in(report::render_html(document), "<canvas"), 40);
}

TEST(Html, APageStaysUnder5MegabytesAndSaysWhatItLeavesOut) {
  report::Document document = document_saying(std::string(5000, '"'));
  const auto repeat = [](auto& items, size_t count) { items.resize(count, items[0]); };
  repeat(document.verdict, 300);
  repeat(document.advice, 300);
  repeat(document.notes, 300);
  repeat(document.data["rows"].get_ref<nlohmann::json::array_t&>(), 1000);
  repeat(document.tables[0].columns, 40);
  repeat(document.tables, 3);
  repeat(std::get<report::BarChart>(document.charts[0]).bars, 100);
  repeat(std::get<report::LineChart>(document.charts[1]).lines, 100);
  repeat(std::get<report::TimelineChart>(document.charts[2]).lanes, 100);
  repeat(document.charts, 30);
  const std::string page = report::render_html(document);
  EXPECT_LT(page.size(), 5'000'000);
  EXPECT_EQ(occurrences_in(page, "<table>"), 3);
  for (const char* noun :
       {"sentences", "findings", "notes", "rows", "columns", "bars", "lines", "lanes", "charts"})
    EXPECT_GT(occurrences_in(page, fmt::format(" {}.</p>", noun)), 0) << noun;
}

}  // namespace
}  // namespace gpuspan::test
