// Prints the seconds that ScaLAPACK's pdgemm takes at the given order, with its best grid and block size.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/random.hpp"
#include "comparison.hpp"

// ScaLAPACK ships no C header.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void Cblacs_get(int context, int what, int* value);
void Cblacs_gridinit(int* context, const char* layout, int rows, int columns);
void Cblacs_gridinfo(int context, int* rows, int* columns, int* row, int* column);
int numroc_(const int* n, const int* block, const int* place, const int* first, const int* places);
void pdgemm_(const char* transpose_a, const char* transpose_b, const int* m, const int* n, const int* k,
             const double* alpha, const double* a, const int* ia, const int* ja, const int* a_layout,
             const double* b, const int* ib, const int* jb, const int* b_layout, const double* beta,
             double* c, const int* ic, const int* jc, const int* c_layout);
}
// NOLINTEND(readability-identifier-naming)

namespace {

double time_pdgemm(int order, int grid_rows, int grid_columns, int block) {
  const int zero = 0;
  const int one = 1;
  int context = 0;
  int row = 0;
  int column = 0;
  Cblacs_get(-1, 0, &context);
  Cblacs_gridinit(&context, "Row", grid_rows, grid_columns);
  Cblacs_gridinfo(context, &grid_rows, &grid_columns, &row, &column);
  const int rows = numroc_(&order, &block, &row, &zero, &grid_rows);
  const int columns = numroc_(&order, &block, &column, &zero, &grid_columns);
  const std::array<int, 9> layout{1, context, order, order, block, block, 0, 0, std::max(rows, 1)};

  std::vector<double> a(static_cast<size_t>(rows) * columns);
  gpuspan::Random random(1);
  std::ranges::generate(a, [&] { return static_cast<double>(random.below(1U << 20U)); });
  const std::vector<double> b = a;
  std::vector<double> c(a.size());
  const double alpha = 1;
  const double beta = 0;
  return gpuspan::benchmark::median_seconds([&] {
    pdgemm_("N", "N", &order, &order, &order, &alpha, a.data(), &one, &one, layout.data(), b.data(), &one,
            &one, layout.data(), &beta, c.data(), &one, &one, layout.data());
    MPI_Barrier(MPI_COMM_WORLD);
  });
}

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int order = std::stoi(argv[1]);
  const double best = std::min({time_pdgemm(order, 1, ranks, 128), time_pdgemm(order, 1, ranks, 256),
                                time_pdgemm(order, ranks, 1, 256)});
  if (rank == 0) fmt::print("{}\n", best);
  return MPI_Finalize();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
