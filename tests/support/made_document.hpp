#pragma once

#include "report/document.hpp"

namespace gpuspan::test {

/// A document with every kind of part, which has `text` wherever text can go. Its timeline lasts a second,
/// and is busy for the first quarter.
inline report::Document document_saying(const std::string& text) {
  report::TimelineChart::Lane lane{text, std::vector<report::TimelineChart::Bucket>(4000)};
  std::fill_n(lane.buckets.begin(), 1000, report::TimelineChart::Bucket{1, 255});
  return {.verdict = {text},
          .tables = {{text, "rows", {{text, "/name"}, {text, "/rate", report::Format::rate}}}},
          .notes = {text},
          .data = {{"rows", {{{"name", text}, {"rate", 1}, {"unit", text}}}}},
          .title = text,
          .advice = {{text, text, text}},
          .charts = {report::BarChart{text, report::Format::bytes, {text, "gpu"}, {{text, {1024, 3072}}}},
                     report::LineChart{text, text, text, {{text, {{1, 1}, {2, 1.5}}}}},
                     report::TimelineChart{text, 1'000'000'000, {text, "gpu"}, {lane}}}};
}

inline constexpr const char* markup_in_a_name =
    "</script></title>'\"><img src=x onerror=alert(1)><!--&lt;{0}";

}  // namespace gpuspan::test
