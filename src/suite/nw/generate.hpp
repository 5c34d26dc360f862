#pragma once

#include "suite/nw/sequences.hpp"

namespace gpuspan::suite::nw {

inline constexpr size_t generated_dna_length = 500;
inline constexpr size_t mean_protein_length = 370;

/// Proteins with lengths spread as real ones are, or pieces of DNA.
Sequences generate_sequences(Alphabet alphabet, size_t count, uint64_t seed);

/// A sequence and a relative of it, both of `length`.
Sequences generate_long_pair(Alphabet alphabet, size_t length, uint64_t seed);

}  // namespace gpuspan::suite::nw
