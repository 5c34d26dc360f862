// The suite's CPU back ends beside their peers. gpuspan is timed through `gpuspan bench`, as users run it.
// Arguments choose among the parts: memory, nw, adfa, mm.

#include <cblas.h>

#include <algorithm>
#include <cmath>

#include "base/units.hpp"
#include "comparison.hpp"
#include "peers.hpp"
#include "suite/adfa/compile.hpp"
#include "suite/harness/backend.hpp"
#include "suite/mm/matrices.hpp"
#include "suite/nw/fasta.hpp"
#include "suite/nw/generate.hpp"

namespace gpuspan::benchmark {
namespace {

namespace nw = suite::nw;
namespace adfa = suite::adfa;

nlohmann::json bench_cpu(const Words& arguments, int ranks = 1, int threads = 1) {
  return bench(arguments + Words{"--device", "cpu", "--ranks", std::to_string(ranks), "--threads",
                                 std::to_string(threads)});
}

std::function<double()> bench_seconds(const Words& arguments, int ranks = 1, int threads = 1) {
  return [=] { return bench_cpu(arguments, ranks, threads)["seconds"].get<double>(); };
}

/// Times a peer, whose answer has to be gpuspan's.
std::function<double()> checked_seconds(const std::function<int64_t()>& peer, int64_t expected) {
  return [=] {
    return seconds_of([&] {
      if (peer() != expected) throw std::runtime_error("a peer's answer differs from gpuspan's");
    });
  };
}

std::vector<std::string> as_text(nw::Sequences sequences) {
  std::vector<std::string> texts(sequences.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    for (const uint8_t code : sequences[i]) texts[i] += nw::letters_of(sequences.alphabet)[code];
  }
  return texts;
}

void against_parasail(Scoreboard& board, const std::string& title, const Words& input,
                      const nw::Sequences& sequences, int bits, double target) {
  const Words arguments = Words{"nw"} + input;
  const nlohmann::json result = bench_cpu(arguments)["result"];
  const std::vector<std::string> texts = as_text(sequences);
  const auto timed = [&](const std::string& routine) {
    return checked_seconds(
        [&, routine] { return parasail_all_pairs(routine, texts, sequences.alphabet == nw::Alphabet::dna); },
        result["score_sum"]);
  };
  const std::vector<std::string> routines = parasail_routines(bits);
  const std::string& best = routines[timed(routines[0])() < timed(routines[1])() ? 0 : 1];
  board.compare(title, result["cells"], "cell/s", bench_seconds(arguments), "parasail `" + best + "`",
                timed(best), target);
}

void compare_nw(Scoreboard& board) {
  if (const auto file = test::corpus_file("suite/proteins.fasta"); !file.empty()) {
    against_parasail(board, "`nw`, `proteins.fasta`", {"--input", file}, nw::read_fasta(file, {}), 16, 5);
    const auto mito = test::corpus_file("suite/mito.fasta");
    against_parasail(board, "`nw`, `mito.fasta`", {"--input", mito}, nw::read_fasta(mito, {}), 32, 3);
  }
  for (const size_t count : {12, 400}) {
    against_parasail(board, fmt::format("`nw`, {} generated proteins", count),
                     {"--size", std::to_string(count)},
                     nw::generate_sequences(nw::Alphabet::protein, count, 1), 16, 0);
  }
  against_parasail(board, "`nw`, one protein pair of 20,000",
                   {"--wavefront", "--alphabet", "protein", "--size", "20000"},
                   nw::generate_long_pair(nw::Alphabet::protein, 20000, 1), 32, 0);
  for (const size_t count : {128, 500}) {
    const Words arguments{"nw", "--alphabet", "dna", "--size", std::to_string(count)};
    const nlohmann::json result = bench_cpu(arguments)["result"];
    const SeqanDnaPairs pairs(as_text(nw::generate_sequences(nw::Alphabet::dna, count, 1)));
    board.compare(fmt::format("`nw`, {} DNA pieces of 500", count), result["cells"], "cell/s",
                  bench_seconds(arguments), "SeqAn",
                  checked_seconds([&] { return pairs.align(); }, result["score_sum"]), 2);
  }
}

void against_plain_loop(Scoreboard& board, const std::string& title, const Words& input, adfa::Nfa rules,
                        double target) {
  const adfa::Dfa dfa = adfa::minimise(adfa::determinise(std::move(rules), {65536, 1e10}));
  std::vector<uint16_t> rows;
  for (size_t state = 0; state < dfa.states(); ++state) {
    for (const uint8_t byte_class : dfa.class_of)
      rows.push_back(static_cast<uint16_t>(dfa.row(state)[byte_class]));
  }
  const Words arguments = Words{"adfa"} + input;
  const nlohmann::json run = bench_cpu(arguments);
  const auto loop = checked_seconds([&] { return plain_adfa(rows); }, run["result"]["labelled"]);
  board.compare(title + ", compression", run["rate"].get<double>() * run["seconds"].get<double>(), "pair/s",
                bench_seconds(arguments), "plain loop", loop, target);
  if (target == 0) return;
  board.compare(
      title + ", rules to DFA", 1, "",
      [&] { return bench_cpu(arguments)["result"]["compile_seconds"].get<double>(); },
      "plain loop's compression", loop, 1);
}

void compare_adfa(Scoreboard& board) {
  if (const auto file = test::corpus_file("suite/backdoor300.re"); !file.empty()) {
    against_plain_loop(board, "`adfa`, `backdoor300.re`", {"--input", file}, adfa::read_rules(file).nfa, 4);
  }
  for (const size_t states : {2000, 40000}) {
    against_plain_loop(board, fmt::format("`adfa`, {} generated states", states),
                       {"--size", std::to_string(states)}, adfa::generate_rules(states, 1), 0);
  }
}

/// On the same kind of memory and values as the suite's.
double blas_seconds(int order, int threads) {
  const auto backend = suite::make_cpu_backend(threads, 0);
  const Range all{0, static_cast<size_t>(order)};
  std::array<suite::mm::Block, 3> blocks{
      {{*backend, all, all, 8}, {*backend, all, all, 8}, {*backend, all, all, 8}}};
  for (suite::mm::Block& block : blocks) block.fill(1, order, 1);
  const auto values = [&](size_t index) { return reinterpret_cast<double*>(blocks[index].bytes().data()); };
  openblas_set_num_threads(threads);
  return median_seconds([&] {
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, order, order, order, 1, values(0), order,
                values(1), order, 0, values(2), order);
  });
}

double pdgemm_seconds(int order) {
  const test::Finished finished = test::run(
      {GPUSPAN_MPIEXEC, "-n", "2", test::installed("bin/gpuspan-peer-pdgemm"), std::to_string(order)},
      {"OPENBLAS_NUM_THREADS=1", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
       "OMPI_MCA_plm_rsh_agent=false", "OMPI_MCA_oob_tcp_if_include=lo", "OMPI_MCA_btl=self,vader"});
  if (finished.status != 0) throw std::runtime_error("pdgemm failed: " + finished.error);
  return std::stod(finished.out);
}

void compare_mm(Scoreboard& board) {
  for (const int order : {1000, 4096}) {
    const Words arguments{"mm", "--size", std::to_string(order)};
    const double work = 2 * std::pow(order, 3);
    const std::string title = fmt::format("`mm`, order {}, ", order);
    const std::string blas = fmt::format("one `dgemm` ({})", openblas_get_corename());
    board.compare(
        title + "1 rank", work, "FLOP/s", bench_seconds(arguments), blas,
        [&] { return blas_seconds(order, 1); }, 0.95);
    board.compare(
        title + "1 rank of 2 threads", work, "FLOP/s", bench_seconds(arguments, 1, 2), blas,
        [&] { return blas_seconds(order, 2); }, 0.95);
    board.compare(
        title + "2 ranks", work, "FLOP/s", bench_seconds(arguments, 2), "`pdgemm`",
        [&] { return pdgemm_seconds(order); }, 1);
  }
}

/// The fixed amount is what the same workload takes at a trivial size.
void measure_memory(Scoreboard& board) {
  const auto check = [&](const std::string& title, const Words& workload, size_t size, int ranks,
                         double held_bytes) {
    const auto peak = [&](size_t at_size) {
      const Words arguments = workload + Words{"--repetitions", "1", "--size", std::to_string(at_size)};
      return bench_cpu(arguments, ranks)["peak_memory_bytes"].get<double>();
    };
    const double fixed = peak(100);
    const double grown = peak(size) - fixed;
    board.add("memory, " + title, format_bytes(grown) + " + " + format_bytes(fixed) + " fixed",
              "inputs and outputs, " + format_bytes(held_bytes), grown / held_bytes, "at most 1.5",
              grown <= 1.5 * held_bytes);
  };
  check("`mm`, order 6144, 2 ranks", {"mm"}, 6144, 2, 3 * 8 * 6144.0 * 6144 / 2);
  check("`mm`, order 6144, 4 ranks", {"mm"}, 6144, 4, 3 * 8 * 6144.0 * 6144 / 4);
  check("`nw`, 4000 proteins, 2 ranks", {"nw", "--gaps", "linear"}, 4000, 2,
        4000.0 * nw::mean_protein_length + 4 * 4000.0 * 3999 / 2 / 2);
  // The DFA, with a 32-bit target for each state and byte, and a choice for each state.
  check("`adfa`, 100000 states, 2 ranks", {"adfa"}, 100000, 2, 100000.0 * (256 * 4 + 8));
}

}  // namespace
}  // namespace gpuspan::benchmark

int main(int argc, char** argv) try {
  using namespace gpuspan::benchmark;
  if (gpuspan::test::corpus_file("").empty())
    std::puts("GPUSPAN_CORPUS is not set, so the real inputs are skipped.\n");
  const Words chosen(argv + 1, argv + argc);
  Scoreboard board;
  // Memory comes first, because a child's peak starts from its parent's.
  for (const auto& [name, part] : {std::pair("memory", &measure_memory),
                                   {"nw", compare_nw},
                                   {"adfa", compare_adfa},
                                   {"mm", compare_mm}}) {
    if (chosen.empty() || std::ranges::count(chosen, name) > 0) part(board);
  }
  return board.exit_status();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
