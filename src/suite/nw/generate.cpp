#include "suite/nw/generate.hpp"

#include <cmath>

#include "base/random.hpp"

namespace gpuspan::suite::nw {
namespace {

uint8_t random_letter(Alphabet alphabet, Random& random) {
  return static_cast<uint8_t>(random.below(alphabet == Alphabet::dna ? 4 : 20));
}

void append_random(Sequences& sequences, size_t length, Random& random) {
  for (size_t i = 0; i < length; ++i) sequences.codes.push_back(random_letter(sequences.alphabet, random));
  sequences.starts.push_back(sequences.codes.size());
}

/// Log-normal, with a median of 290.
size_t protein_length(Random& random) {
  double normal = -6;
  for (int i = 0; i < 12; ++i) normal += static_cast<double>(random.below(1024)) / 1023;
  return static_cast<size_t>(290 * std::exp(0.7 * normal));
}

}  // namespace

Sequences generate_sequences(Alphabet alphabet, size_t count, uint64_t seed) {
  Random random(seed);
  Sequences sequences{alphabet};
  for (size_t i = 0; i < count; ++i) {
    append_random(sequences, alphabet == Alphabet::dna ? generated_dna_length : protein_length(random),
                  random);
  }
  return sequences;
}

Sequences generate_long_pair(Alphabet alphabet, size_t length, uint64_t seed) {
  Random random(seed);
  Sequences sequences{alphabet};
  sequences.codes.reserve(2 * length);
  append_random(sequences, length, random);
  for (size_t source = 0; sequences.codes.size() < 2 * length;) {
    // In percent: 1 deletion, 1 insertion and 10 substitutions.
    const uint64_t change = random.below(100);
    if (change == 0) ++source;
    const bool is_copied = change >= 12 && source < length;
    sequences.codes.push_back(is_copied ? sequences.codes[source] : random_letter(alphabet, random));
    if (change != 1) ++source;
  }
  sequences.starts.push_back(2 * length);
  return sequences;
}

}  // namespace gpuspan::suite::nw
