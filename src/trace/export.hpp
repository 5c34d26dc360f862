#pragma once

#include <filesystem>

#include "trace/trace.hpp"

namespace gpuspan::trace {

// Each takes a trace that has been through `narrow`, and replaces the file whole or not at all.
// docs/compare-and-export.md describes the formats.

void export_perfetto(const Trace& trace, const std::filesystem::path& path);
void export_sqlite(const Trace& trace, const std::filesystem::path& path);
void export_csv(const Trace& trace, const std::filesystem::path& path);

}  // namespace gpuspan::trace
