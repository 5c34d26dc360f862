#pragma once

#include <filesystem>

#include "suite/adfa/compress.hpp"

namespace gpuspan::suite::adfa {

/// Writes the compressed DFA as TSV; docs/bench.md gives the columns.
void write_table(const std::filesystem::path& path, const Dfa& dfa, const Compression& compression);

}  // namespace gpuspan::suite::adfa
