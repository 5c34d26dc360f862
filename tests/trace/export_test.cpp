#include "trace/export.hpp"

#include <sqlite3.h>

#include <protozero/pbf_reader.hpp>
#include <set>

#include "base/random.hpp"
#include "support/bench_fixture.hpp"
#include "support/made_trace.hpp"
#include "trace/selection.hpp"

namespace gpuspan::test {
namespace {

using ::testing::ElementsAre;

/// Reads by field number, and closes slices as Perfetto does: an end belongs to its track's latest begin.
class DecodedPerfetto {
 public:
  struct Slice {
    std::string name;
    int64_t start_ns = 0;
    int64_t end_ns = 0;
    uint64_t track = 0;
    std::vector<uint64_t> flows;
  };

  explicit DecodedPerfetto(const std::string& bytes) {
    for (protozero::pbf_reader file(bytes); file.next(1);) {
      int64_t time_ns = 0;
      for (protozero::pbf_reader packet = file.get_message(); packet.next();) {
        switch (packet.tag()) {
          case 8: time_ns = packet.get_int64(); break;
          case 11: take_event(packet.get_message(), time_ns); break;
          case 12: take_names(packet.get_message()); break;
          default: packet.skip();
        }
      }
    }
  }

  std::vector<Slice> slices;  ///< In the order in which they end.
  std::vector<std::string> names;
  std::map<uint64_t, int64_t> last_time_by_track;
  size_t deepest = 0;

 private:
  void take_names(protozero::pbf_reader interned) {
    while (interned.next(2)) {
      for (protozero::pbf_reader entry = interned.get_message(); entry.next(2);)
        names.push_back(entry.get_string());
    }
  }

  void take_event(protozero::pbf_reader event, int64_t time_ns) {
    Slice slice{.start_ns = time_ns};
    bool is_begin = false;
    while (event.next()) {
      switch (event.tag()) {
        case 9: is_begin = event.get_enum() == 1; break;
        case 10: slice.name = names.at(event.get_uint64() - 1); break;
        case 11: slice.track = event.get_uint64(); break;
        case 47: slice.flows.push_back(event.get_fixed64()); break;
        default: event.skip();
      }
    }
    EXPECT_LE(std::exchange(last_time_by_track[slice.track], time_ns), time_ns);
    std::vector<Slice>& stack = open_[slice.track];
    if (is_begin) {
      stack.push_back(slice);
      deepest = std::max(deepest, stack.size());
      return;
    }
    ASSERT_FALSE(stack.empty());
    slices.emplace_back(stack.back()).end_ns = time_ns;
    stack.pop_back();
  }

  std::map<uint64_t, std::vector<Slice>> open_;
};

class Export : public WithFiles {
 protected:
  Export() {
    made_.names.insert(made_.names.end(), {"cudaGraphLaunch", "gemm", "copy"});
    trace::Process& process = made_.processes[0];
    process.events.push_back({10, 20, 7, 2, 0, trace::HostKind::gpu_call});
    process.gpu_operations = {{.start_ns = 30, .end_ns = 60, .name = 3, .stream = 7, .call = 7},
                              {.start_ns = 60,
                               .end_ns = 90,
                               .bytes = trace::unknown_bytes,
                               .name = 4,
                               .stream = 8,
                               .kind = trace::GpuKind::copy_to_device,
                               .call = 7,
                               .host_memory = trace::MemoryKind::pinned}};
    made_.call(1, 200, 300, trace::TransferKind::send, 0);
  }

  DecodedPerfetto perfetto() {
    trace::export_perfetto(made_, path("out"));
    return DecodedPerfetto(read_file(path("out")));
  }

  std::string csv() {
    trace::export_csv(made_, path("out"));
    return read_file(path("out"));
  }

  /// The first column of each row.
  Words query(const char* sql) {
    trace::export_sqlite(made_, path("out"));
    sqlite3* database = nullptr;
    sqlite3_open(path("out").c_str(), &database);
    Words rows;
    const auto take = [](void* target, int /*count*/, char** values, char** /*names*/) {
      static_cast<Words*>(target)->emplace_back(values[0] == nullptr ? "NULL" : values[0]);
      return 0;
    };
    EXPECT_EQ(sqlite3_exec(database, sql, take, &rows, nullptr), SQLITE_OK) << sqlite3_errmsg(database);
    sqlite3_close(database);
    return rows;
  }

  MadeTrace made_{2, 1000};
};

TEST_F(Export, TimesCountFromTheStartOfTheWholeTraceWhateverIsChosen) {
  made_.processes[0].events[0].start_ns = -1000;
  trace::narrow(made_, {.from_ns = 1250, .to_ns = 1260, .ranks = {1}});
  ASSERT_EQ(made_.processes.size(), 1U);
  EXPECT_EQ(trace::count_records(made_), 3U);
  EXPECT_EQ(made_.processes[0].transfers.at(0).posted_ns, 1200);
  EXPECT_EQ(made_.processes[0].transfers.at(0).completed_ns, 1300);
}

TEST_F(Export, LeavesOutWhatLiesOutsideTheChosenTime) {
  trace::narrow(made_, {.from_ns = 25, .to_ns = 55});
  EXPECT_THAT(query("SELECT name FROM gpu_operations JOIN names USING (name_id)"), ElementsAre("gemm"));
  EXPECT_EQ(trace::count_records(made_), 3U);
}

TEST_F(Export, RefusesAnEmptyChoice) {
  EXPECT_THAT(message_of([&] { trace::narrow(made_, {.ranks = {2}}); }), HasSubstr("no rank 2"));
  EXPECT_THAT(message_of([&] { trace::narrow(made_, {.from_ns = 1001}); }), HasSubstr("lasts 1.00 us"));
}

TEST_F(Export, PerfettoJoinsAGraphLaunchToEachOperationOnItsOwnStream) {
  std::map<std::string, DecodedPerfetto::Slice> named;
  for (const auto& slice : perfetto().slices) named[slice.name] = slice;
  EXPECT_THAT(named["cudaGraphLaunch"].flows,
              ElementsAre(named["gemm"].flows.at(0), named["copy"].flows.at(0)));
  EXPECT_NE(named["gemm"].flows, named["copy"].flows);
  EXPECT_NE(named["gemm"].track, named["copy"].track);
  EXPECT_EQ(named["send"].end_ns, 300);
}

TEST_F(Export, PerfettoKeepsEverySliceHoweverTheyOverlap) {
  made_ = MadeTrace(1, 0);
  std::multiset<std::tuple<std::string, int64_t, int64_t>> expected{{"work", 0, 0}};
  Random random(1);
  for (uint32_t i = 0; i < 2000; ++i) {
    const auto start_ns = static_cast<int64_t>(random.below(500));
    const int64_t end_ns = start_ns + static_cast<int64_t>(random.below(20));
    const auto name = static_cast<trace::NameId>(random.below(2));
    if (i % 2 == 0) {
      made_.processes[0].events.push_back({start_ns, end_ns, 0, name, i % 3});
    } else {
      made_.processes[0].gpu_operations.push_back({start_ns, end_ns, 0, name, 0, i % 3});
    }
    expected.emplace(made_.names[name], start_ns, end_ns);
  }
  const DecodedPerfetto decoded = perfetto();
  decltype(expected) found;
  for (const auto& slice : decoded.slices) found.emplace(slice.name, slice.start_ns, slice.end_ns);
  EXPECT_EQ(found, expected);
  EXPECT_EQ(decoded.names.size(), 2U);
  EXPECT_LT(decoded.last_time_by_track.size(), 150U);
}

TEST_F(Export, PerfettoStacksStayShallowEnoughToLoad) {
  for (int64_t i = 0; i < 400; ++i) made_.processes[0].events.push_back({100 + i, 1000 - i});
  const DecodedPerfetto decoded = perfetto();
  EXPECT_EQ(decoded.slices.size(), trace::count_records(made_));
  EXPECT_EQ(decoded.deepest, 250U);
}

TEST_F(Export, SqliteJoinsLaunchesAndKeepsTheUnknownNull) {
  EXPECT_THAT(query("SELECT g.start_ns - h.end_ns FROM gpu_operations g JOIN host_events h "
                    "USING (process_id, call) ORDER BY 1"),
              ElementsAre("10", "40"));
  EXPECT_THAT(query("SELECT bytes FROM gpu_operations WHERE host_memory = 'pinned'"), ElementsAre("NULL"));
  EXPECT_THAT(query("SELECT rank || kind || peer FROM transfers JOIN processes USING (process_id)"),
              ElementsAre("1send0"));
  EXPECT_THAT(query("PRAGMA integrity_check; PRAGMA foreign_key_check"), ElementsAre("ok"));
}

TEST_F(Export, SqliteKeepsNamesAsText) {
  made_.names[3] = "'); DROP TABLE names; --";
  EXPECT_THAT(query("SELECT name FROM names WHERE name_id = 3"), ElementsAre(made_.names[3]));
  EXPECT_THAT(message_of([&] { trace::export_sqlite(made_, "/dev/null"); }), HasSubstr("plain file"));
}

TEST_F(Export, CsvHasARowForEachRecord) {
  EXPECT_EQ(
      csv(),
      "rank,pid,kind,name,start_ns,end_ns,duration_ns,call,thread,device,stream,bytes,host_memory,peer\n"
      "0,0,region,\"work\",0,1000,1000,,0,,,,,\n"
      "0,0,gpu_call,\"cudaGraphLaunch\",10,20,10,7,0,,,,,\n"
      "0,0,kernel,\"gemm\",30,60,30,7,,0,7,,,\n"
      "0,0,copy_to_device,\"copy\",60,90,30,7,,0,8,,pinned,\n"
      "1,0,region,\"work\",0,1000,1000,,0,,,,,\n"
      "1,0,mpi_call,\"other\",200,300,100,1,0,,,,,\n"
      "1,0,send,,200,300,100,1,,,,0,,0\n");
}

TEST_F(Export, CsvNamesStayTextInASpreadsheet) {
  const std::map<std::string, std::string> cells{{"=1+1", R"("'=1+1")"},  {" @a", R"("' @a")"},
                                                 {"-1", R"("'-1")"},      {"+1", R"("'+1")"},
                                                 {"\t=1", R"("\x09=1")"}, {"f<a,\"b\">", R"("f<a,""b"">")"},
                                                 {"a=b", R"("a=b")"},     {"", R"("")"}};
  for (const auto& [name, cell] : cells) {
    made_.names[3] = name;
    EXPECT_THAT(csv(), HasSubstr("kernel," + cell + ",30"));
  }
}

}  // namespace
}  // namespace gpuspan::test
