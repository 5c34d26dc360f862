#include <algorithm>
#include <numeric>

#include "decompose/share.hpp"
#include "suite/harness/parallel.hpp"
#include "suite/nw/band.hpp"
#include "suite/nw/cpu_simd.hpp"
#include "suite/nw/pair_aligner.hpp"
#include "suite/nw/scratch.hpp"

namespace gpuspan::suite::nw {
namespace {

using decompose::PairRun;

/// A longer query's state would take each thread more than 8 MiB.
constexpr size_t longest_shared_query = 65536;
/// Under a second's work, so that progress shows.
constexpr double most_task_cells = 2e10;

/// Many subjects share the lanes of a vector. Those too few or too long to fill them take a vector each, as
/// a band, and a pair that is a large part of all the work takes every thread.
class CpuPairAligner final : public PairAligner {
 public:
  CpuPairAligner(const PairJob& job, int threads)
      : job_(job), threads_(threads), workers_(threads), team_band_(make_cpu_band(job.scheme, threads)) {
    for (const Letters sequence : job.sequences)
      letters_before_.push_back(letters_before_.back() + sequence.size());
    for (Worker& worker : workers_) worker.band = make_cpu_band(job.scheme, 1);
    double total_cells = 0;
    for (const PairRun& run : job.runs) total_cells += cells(run);
    for (const PairRun& run : job.runs) plan(run, total_cells / threads);
    std::ranges::stable_sort(tasks_, std::greater(), [&](const Task& task) { return cells(task.run); });
  }

  void align(std::span<int32_t> scores) override {
    for (const PairRun& run : team_pairs_) align_in_band(*team_band_, run, scores);
    parallel_for(tasks_.size(), threads_, [&](size_t index, int worker) {
      const PairRun& run = tasks_[index].run;
      if (tasks_[index].in_band) {
        align_in_band(*workers_[worker].band, run, scores);
        return;
      }
      const Letters query = job_.sequences[run.query];
      kernels_.align_subjects(
          job_.scheme, query, std::span(job_.sequences).subspan(run.subjects.begin, run.subjects.size()),
          workers_[worker].state.reserve(2 * kernels_.lanes * query.size()), &scores[run.first_score]);
    });
  }

 private:
  struct Task {
    PairRun run;
    bool in_band = false;
  };

  struct Worker {
    std::unique_ptr<Band> band;
    Scratch state;
  };

  [[nodiscard]] double length(size_t sequence) const {
    return static_cast<double>(job_.sequences[sequence].size());
  }
  [[nodiscard]] double letters(Range range) const {
    return static_cast<double>(letters_before_[range.end] - letters_before_[range.begin]);
  }
  [[nodiscard]] double cells(const PairRun& run) const { return length(run.query) * letters(run.subjects); }

  static PairRun part_of(const PairRun& run, Range subjects) {
    return {run.query, subjects, run.first_score + (subjects.begin - run.subjects.begin)};
  }

  // The two costs are in the time of one vector of cells in `align_subjects`.

  [[nodiscard]] double shared_cost(size_t query, Range subjects) const {
    if (subjects.empty()) return 0;
    const auto rounds = static_cast<double>(divide_up(subjects.size(), kernels_.lanes));
    const double columns = std::max({length(subjects.begin), rounds * length(subjects.end - 1),
                                     letters(subjects) / static_cast<double>(kernels_.lanes)});
    return (length(query) + 30) * columns;
  }

  [[nodiscard]] double band_cost(size_t query, size_t subject) const {
    const auto lanes = static_cast<double>(kernels_.lanes);
    const double per_column = job_.scheme.alphabet == Alphabet::dna ? 1.25 * length(query) / lanes + 10
                                                                    : 7 * length(query) / lanes + 30;
    return per_column * (length(subject) + 1.5 * group_columns * lanes);
  }

  /// How many of the run's subjects, from the longest down, are better off in bands.
  [[nodiscard]] size_t count_for_bands(const PairRun& run) const {
    if (job_.sequences[run.query].size() > longest_shared_query) return run.subjects.size();
    size_t best_count = 0;
    double best_cost = shared_cost(run.query, run.subjects);
    double bands_cost = 0;
    for (size_t count = 1; count <= std::min(run.subjects.size(), kernels_.lanes); ++count) {
      bands_cost += band_cost(run.query, run.subjects.begin + count - 1);
      const double cost = bands_cost + shared_cost(run.query, {run.subjects.begin + count, run.subjects.end});
      if (cost < best_cost) {
        best_cost = cost;
        best_count = count;
      }
    }
    return best_count;
  }

  void plan(const PairRun& run, double cells_per_thread) {
    Range banded{run.subjects.begin, run.subjects.begin + count_for_bands(run)};
    const Range shared{banded.end, run.subjects.end};
    while (!banded.empty() && threads_ > 1 &&
           length(run.query) * length(banded.begin) > cells_per_thread / 2) {
      team_pairs_.push_back(part_of(run, {banded.begin, banded.begin + 1}));
      ++banded.begin;
    }
    const double task_cells = std::min(most_task_cells, cells_per_thread / 2);
    add_tasks(part_of(run, banded), true, 1, task_cells / 4);
    add_tasks(part_of(run, shared), false, kernels_.lanes, task_cells);
  }

  void add_tasks(const PairRun& run, bool in_band, size_t granule, double task_cells) {
    const size_t parts =
        std::min(static_cast<size_t>(cells(run) / task_cells) + 1, divide_up(run.subjects.size(), granule));
    for (size_t part = 0; part < parts; ++part) {
      tasks_.push_back({part_of(run, decompose::even_share(run.subjects, parts, part, granule)), in_band});
    }
  }

  void align_in_band(Band& band, const PairRun& run, std::span<int32_t> scores) const {
    for (size_t i = 0; i < run.subjects.size(); ++i) {
      scores[run.first_score + i] =
          align_alone(band, job_.scheme, job_.sequences[run.query], job_.sequences[run.subjects.begin + i]);
    }
  }

  const PairJob& job_;
  int threads_;
  SimdKernels kernels_ = simd_kernels();
  std::vector<size_t> letters_before_{0};
  std::vector<Worker> workers_;
  std::unique_ptr<Band> team_band_;
  std::vector<PairRun> team_pairs_;
  std::vector<Task> tasks_;
};

}  // namespace

std::unique_ptr<PairAligner> make_cpu_pair_aligner(const PairJob& job, int threads) {
  return std::make_unique<CpuPairAligner>(job, threads);
}

}  // namespace gpuspan::suite::nw
