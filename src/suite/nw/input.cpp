#include "suite/nw/input.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "suite/nw/fasta.hpp"
#include "suite/nw/generate.hpp"

namespace gpuspan::suite::nw {
namespace {

std::optional<Alphabet> chosen_alphabet(const Request& request) {
  if (request.alphabet.empty()) return std::nullopt;
  return request.alphabet == "dna" ? Alphabet::dna : Alphabet::protein;
}

/// A few tenths of a second of work.
double default_cells(const Resources& resources) {
  return resources.on_gpu ? 1.1e12 * resources.gpu_speed : 1e10 * static_cast<double>(resources.cores);
}

size_t rounded(double size) { return std::max<size_t>(static_cast<size_t>(size) / 100 * 100, 100); }

Sequences generate(const Job& job) {
  const Request& request = job.request();
  const Alphabet alphabet =
      chosen_alphabet(request).value_or(request.wavefront ? Alphabet::dna : Alphabet::protein);
  const double side = std::sqrt(default_cells(job.resources()));
  const auto mean_length =
      static_cast<double>(alphabet == Alphabet::dna ? generated_dna_length : mean_protein_length);
  const size_t size =
      job.size().value_or(rounded(request.wavefront ? side : std::numbers::sqrt2 * side / mean_length));
  if (!request.wavefront && size < 2)
    fail(ExitStatus::bad_input, "--size counts sequences, and aligning needs at least 2");

  // Refused here, before the time goes into generating what could not be aligned.
  const auto count = static_cast<double>(size);
  const double letters = count * (request.wavefront ? 2 : mean_length);
  const double score_bytes = request.wavefront ? 0 : 2 * count * count / job.world().size();
  job.require_memory(letters + score_bytes, fmt::format("size {}", size));
  const size_t longest =
      Scheme::make(alphabet, request.gaps == "linear", request.gap_open, request.gap_extend).max_length();
  if (request.wavefront && size > longest) {
    fail(ExitStatus::bad_input, "size {} passes the limit of {} letters, beyond which a score could overflow",
         size, longest);
  }
  if (letters > 0.99 * max_total_letters) {
    fail(ExitStatus::bad_input, "size {} passes the limit of {} letters in all", size, max_total_letters);
  }
  return (request.wavefront ? generate_long_pair : generate_sequences)(alphabet, size, request.seed);
}

}  // namespace

Sequences load_sequences(Job& job) {
  if (job.request().input.empty()) return generate(job);
  Sequences sequences;
  if (job.world().rank() == 0) {
    // While it grows, the text may be held three times over.
    const size_t limit = std::min(max_total_letters, static_cast<size_t>(job.least_memory_bytes() / 4));
    sequences = read_fasta(job.request().input, chosen_alphabet(job.request()), limit);
  }
  job.world().share_value(sequences.alphabet);
  job.world().share(sequences.codes);
  job.world().share(sequences.starts);
  return sequences;
}

}  // namespace gpuspan::suite::nw
