#include <fmt/core.h>
#include <parasail.h>

#include <memory>

#include "peers.hpp"

namespace gpuspan::benchmark {

std::vector<std::string> parasail_routines(int bits) {
  return {fmt::format("nw_scan_profile_{}", bits), fmt::format("nw_striped_profile_{}", bits)};
}

int64_t parasail_all_pairs(const std::string& routine, const std::vector<std::string>& sequences,
                           bool is_dna) {
  const std::unique_ptr<parasail_matrix_t, decltype(&parasail_matrix_free)> dna(
      parasail_matrix_create("ACGT", 2, -3), parasail_matrix_free);
  const parasail_matrix_t* matrix = is_dna ? dna.get() : parasail_matrix_lookup("blosum62");
  const parasail_pfunction_info_t* functions = parasail_lookup_pfunction_info(routine.c_str());
  int64_t sum = 0;
  for (size_t i = 0; i + 1 < sequences.size(); ++i) {
    parasail_profile_t* profile =
        functions->creator(sequences[i].data(), static_cast<int>(sequences[i].size()), matrix);
    for (size_t j = i + 1; j < sequences.size(); ++j) {
      parasail_result_t* result =
          functions->pointer(profile, sequences[j].data(), static_cast<int>(sequences[j].size()),
                             is_dna ? 5 : 11, is_dna ? 2 : 1);
      sum += parasail_result_get_score(result);
      parasail_result_free(result);
    }
    parasail_profile_free(profile);
  }
  return sum;
}

}  // namespace gpuspan::benchmark
