#include <fmt/core.h>
#include <sqlite3.h>

#include <sstream>

#include "base/random.hpp"
#include "diagnose/totals.hpp"
#include "report/trace_document.hpp"
#include "support/bench_fixture.hpp"
#include "trace/load.hpp"

namespace gpuspan::test {
namespace {

class TraceReaders : public WithFiles {
 protected:
  static std::string kernel(std::string_view name, std::string_view start = "10",
                            std::string_view more = "") {
    return fmt::format(
        R"({{"ph": "X", "cat": "kernel", "name": "{}", "pid": 0, "tid": 7, "ts": {}, "dur": 2.5,)"
        R"( "args": {{{}"device": 0, "stream": 7, "correlation": 1}}}})",
        name, start, more);
  }

  static std::string kineto(const Words& events, std::string_view after = "") {
    std::string text =
        R"({"traceEvents": [{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel_v7000", "pid": 5,)"
        R"( "tid": 5, "ts": 1, "dur": 3, "args": {"correlation": 1}})";
    for (const std::string& event : events) text += ",\n" + event;
    return text + "\n]" + std::string(after) + "}\n";
  }

  trace::Trace load(std::string_view text) { return trace::load_job(write("trace", text)); }
  std::string refusal(std::string_view text) {
    return message_of([&] { load(text); });
  }

  /// Two processes that use the same correlation id.
  std::string nsys() {
    sqlite3* database = nullptr;
    sqlite3_open(path("export.sqlite").c_str(), &database);
    sqlite3_exec(database, R"sql(
      PRAGMA page_size = 512;
      CREATE TABLE StringIds (id, value);
      INSERT INTO StringIds VALUES (1, 'cudaMemcpy_v3020'), (2, 'saxpy');
      CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, eventClass, globalTid, correlationId, nameId);
      INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (0, 90, 0, 1 << 24 | 1, 9, 1), (0, 90, 67, 1 << 24 | 1, 9, 1);
      CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY
        (start, end, deviceId, streamId, correlationId, globalPid, bytes, copyKind, srcKind, dstKind);
      INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (10, 80, 0, 7, 9, 1 << 24, 4096, 1, 0, 2), (95, 99, 0, 7, 8, 1 << 24, 64, 10, 2, 2);
      CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (demangledName, start, end, deviceId, streamId, correlationId, globalPid);
      INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (2, 20, 50, 1, 7, 9, 2 << 24);
      CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end, deviceId, streamId, correlationId, globalPid, graphId);
      INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (60, 70, 1, 7, 10, 2 << 24, 3);
    )sql",
                 nullptr, nullptr, nullptr);
    sqlite3_close(database);
    return read_file(path("export.sqlite"));
  }
};

TEST_F(TraceReaders, KinetoTimesAreExactInEveryStyle) {
  const auto start_ns = [&](const std::string& start, const std::string& after) {
    return load(R"({"traceEvents": [)" + kernel("k", start) + "]" + after + "}")
        .processes.at(0)
        .gpu_operations.at(0)
        .start_ns;
  };
  EXPECT_EQ(start_ns("1712195495519689.047", ""), 1712195495519689047);
  EXPECT_EQ(start_ns("1.5e3", ""), 1'500'000);
  EXPECT_EQ(start_ns("10.001", R"(, "baseTimeNanoseconds": 1700000000000000000)"), 1700000000000010001);
}

TEST_F(TraceReaders, GzipAndAByteOrderMarkChangeNothing) {
  const std::string text = kineto({kernel("k")});
  for (const trace::Trace& trace :
       {load("\xEF\xBB\xBF" + text), trace::load_job(write_gzip("packed", text))}) {
    EXPECT_EQ(diagnose::total_up(trace).kernel_ns, 2500);
    EXPECT_THAT(trace.names, ::testing::Contains("cudaLaunchKernel"));
    EXPECT_THAT(trace.notes, ::testing::IsEmpty());
  }
}

TEST_F(TraceReaders, PyTorchsInvalidJsonLosesNoOperation) {
  for (const std::string name :
       {R"(say "hi")", R"(C:\Users\x\)", "line\nbreak\x01", R"(a", "b)", R"({"k": "v"})", R"(one " quote)"}) {
    const trace::Trace trace =
        load(kineto({kernel("before"), kernel(name), kernel("after", "10", R"("occupancy": N/A, )")}));
    EXPECT_EQ(diagnose::total_up(trace).kernel_count, 3) << name;
    EXPECT_THAT(trace.names, ::testing::Contains(name));
    EXPECT_THAT(trace.notes, ::testing::Contains(HasSubstr("repaired")));
  }
  EXPECT_EQ(diagnose::total_up(load(kineto({kernel("not \xff UTF-8")}))).kernel_count, 1);
}

TEST_F(TraceReaders, ACutAnywhereKeepsTheEventsBeforeItAndSaysSo) {
  const std::string text = kineto({kernel("first"), kernel("second")});
  const size_t second_ends = text.rfind("}}") + 2;
  for (size_t length = text.find(kernel("second")); length + 2 < text.size(); ++length) {
    const trace::Trace trace = load(text.substr(0, length));
    ASSERT_EQ(diagnose::total_up(trace).kernel_count, length >= second_ends ? 2 : 1) << length;
    ASSERT_THAT(trace.notes, ::testing::Contains(HasSubstr("incomplete"))) << length;
  }
  const std::string packed = read_file(write_gzip("packed", kineto(Words(500, kernel("k")))));
  EXPECT_THAT(load(packed.substr(0, packed.size() - 30)).notes, ::testing::Contains(HasSubstr("incomplete")));
}

TEST_F(TraceReaders, ACopyWithNoSizeIsUnknownAndNotZero) {
  const trace::Trace trace =
      load(kineto({R"json({"ph": "X", "cat": "Memcpy", "name": "Memcpy HtoD (Host -> Device)", "pid": 2,)json"
                   R"( "tid": "stream 0", "ts": 5, "dur": 1, "args": {}})"}));
  EXPECT_EQ(diagnose::total_up(trace).memcpy_without_bytes, 1);
  EXPECT_TRUE(report::trace_document("", trace).data["payload"][0]["bytes"].is_null());
}

TEST_F(TraceReaders, AFolderIsOneJobAndHoldsEachRankOnce) {
  const auto rank = [&](const std::string& file, int number) {
    return write(file,
                 kineto({kernel("k")},
                        fmt::format(R"(, "distributedInfo": {{"rank": {}, "world_size": 4}})", number)));
  };
  rank("a.json", 3);
  rank("b.json", 1);
  const trace::Trace trace = trace::load_job(path(""));
  EXPECT_EQ(trace.processes.at(0).rank, 1);
  EXPECT_THAT(trace.notes, ::testing::Contains(HasSubstr("2 of the job's 4 ranks")));
  rank("c.json", 1);
  EXPECT_THAT(message_of([&] { trace::load_job(path("")); }), HasSubstr("both hold rank 1"));
}

TEST_F(TraceReaders, AClockThatIsAheadIsNoLateRank) {
  for (const int rank : {0, 1}) {
    Words collectives;
    for (int i = 1; i <= 6; ++i)
      collectives.push_back(kernel("ncclKernel", std::to_string(10'000 * i + 2000 * rank)));
    static_cast<void>(write("rank" + std::to_string(rank), kineto(collectives)));
  }
  const trace::Trace trace = trace::load_job(path(""));
  EXPECT_EQ(trace.processes.at(1).gpu_operations.at(0).end_ns,
            trace.processes.at(0).gpu_operations.at(0).end_ns);
  EXPECT_THAT(trace.notes, ::testing::Contains(HasSubstr("were shifted")));
}

TEST_F(TraceReaders, CompareIsFooledNeitherByStallsNorByACut) {
  const auto steps = [&](const std::string& file, int stall_us) {
    Words events{kernel("k")};
    for (int step = 0, start = 0; step < 40; ++step) {
      const int duration = step % 4 == 3 ? 1000 + stall_us : 1000;
      events.push_back(fmt::format(
          R"({{"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#{}", "tid": 5, "ts": {}, "dur": {}}})",
          step, start, duration));
      start += duration;
    }
    return write(file, kineto(events));
  };
  const Words compare{installed("bin/gpuspan"), "compare", "--fail-above", "5%"};
  EXPECT_EQ(run(compare + Words{steps("a", 0), steps("b", 4000)}).status, 1);
  const std::string whole = kineto({kernel("k"), kernel("k", "900")});
  EXPECT_THAT(run(compare + Words{write("a", whole), write("b", whole.substr(0, whole.size() - 30))}).error,
              HasSubstr("is incomplete"));
}

TEST_F(TraceReaders, NsightsProcessesKeepTheirOwnCorrelationIds) {
  for (const trace::Trace& trace :
       {load(nsys()), trace::load_job(write_gzip("packed", read_file(path("export.sqlite"))))}) {
    const diagnose::Totals totals = diagnose::total_up(trace);
    ASSERT_EQ(trace.processes.size(), 2);
    EXPECT_EQ(std::tuple(totals.kernel_count, totals.h2d_bytes, totals.p2p_bytes, totals.api_calls),
              std::tuple(1, 4096, 64, 1));
    EXPECT_EQ(trace.processes[0].gpu_operations.at(0).host_memory, trace::MemoryKind::pageable);
    EXPECT_EQ(trace.processes[1].gpu_operations.at(1).kind, trace::GpuKind::graph);
  }
}

TEST_F(TraceReaders, AnNsightReportIsExportedOrTheCommandIsGiven) {
  const Words command{installed("bin/gpuspan"), "report", write("my run.nsys-rep", "opaque")};
  EXPECT_THAT(run(command, {"PATH=" + path("")}).error, HasSubstr("nsys export --type sqlite"));
  nsys();
  std::filesystem::permissions(write("nsys", "#!/bin/sh\n/bin/cp '" + path("export.sqlite") + "' \"$5\"\n"),
                               std::filesystem::perms::owner_all);
  EXPECT_THAT(run(command, {"PATH=" + path("")}).out, HasSubstr("saxpy"));
}

TEST_F(TraceReaders, WhatHoldsNoGpuWorkOrPassesALimitIsRefusedWithTheCause) {
  EXPECT_THAT(refusal(""), HasSubstr("empty"));
  EXPECT_THAT(refusal("a,b\n1,2\n"), HasSubstr("not a trace"));
  EXPECT_THAT(refusal(R"({"runs": []})"), HasSubstr("no \"traceEvents\""));
  EXPECT_THAT(refusal(kineto({})), HasSubstr("no GPU work"));
  EXPECT_THAT(refusal(kineto({kernel(std::string(2 << 20, 'n'))})), HasSubstr("longer than the limit"));
  EXPECT_THAT(refusal(kineto({kernel("k", "1", "\"deep\": " + std::string(100000, '['))})),
              HasSubstr("limit of 64"));
}

TEST_F(TraceReaders, MutatedFilesAreReportedOrRefusedAndNeverCrash) {
  const std::array<std::string, 2> seeds{kineto({kernel("a"), kernel("nccl", "20"), kernel("c", "30")}),
                                         nsys()};
  Random random(8);
  int reported = 0;
  for (int trial = 0; trial < (is_sanitized ? 300 : 1500); ++trial) {
    std::string bytes = seeds[trial % 2];
    for (uint64_t edits = random.between(1, 6); edits > 0; --edits) {
      const std::string_view likely = "\"\\{}[],:-.e09 \n";
      const char byte =
          random.below(2) == 0 ? likely[random.below(likely.size())] : static_cast<char>(random.below(256));
      bytes.replace(random.below(bytes.size()), trial % 2 == 1 ? 1 : random.below(3), 1, byte);
    }
    const std::string outcome = message_of([&] {
      const nlohmann::json data = report::trace_document("", load(bytes)).data;
      EXPECT_EQ(data["replay"]["replayed_ns"], data["wall_ns"]) << trial;
      ++reported;
    });
    ASSERT_NE(outcome, "another status") << trial;
  }
  EXPECT_GT(reported, 100);
}

TEST(TraceCorpus, TotalsEqualTheIndependentFacts) {
  if (corpus_file("").empty()) GTEST_SKIP() << "GPUSPAN_CORPUS is not set";
  std::vector<Words> rows;
  std::istringstream lines(read_file(corpus_file("traces/facts.tsv")));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream cells(line);
    rows.emplace_back(std::istream_iterator<std::string>(cells), std::istream_iterator<std::string>());
  }
  ASSERT_GT(rows.size(), 20);
  for (const Words& row : std::span(rows).subspan(1)) {
    const auto file = corpus_file("traces/" + row[0]);
    if (row[2] == "0") {
      EXPECT_THAT(message_of([&] { trace::load_job(file); }), HasSubstr("no GPU work"));
      continue;
    }
    for (const auto& [name, value] : diagnose::named_totals(diagnose::total_up(trace::load_job(file)))) {
      EXPECT_EQ(std::to_string(value), row.at(std::ranges::find(rows[0], name) - rows[0].begin()))
          << row[0] << " " << name;
    }
  }
}

}  // namespace
}  // namespace gpuspan::test
