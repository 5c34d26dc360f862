#pragma once

#include <filesystem>
#include <optional>

#include "suite/nw/sequences.hpp"

namespace gpuspan::suite::nw {

/// Reads a FASTA file, plain or gzip, of at most `max_letters`. With no `alphabet`, tells it from the
/// letters.
Sequences read_fasta(const std::filesystem::path& path, std::optional<Alphabet> alphabet,
                     size_t max_letters = max_total_letters);

}  // namespace gpuspan::suite::nw
