#pragma once

// How sources of events reach the process's trace. Nothing here throws, and all is thread-safe.

#include <string_view>

#include "trace/records.hpp"

namespace gpuspan::record {

/// Whether the environment asked for a trace, even if its file could not be made.
bool is_wanted() noexcept;
/// Whether this process has a trace, even if recording is paused.
bool is_open() noexcept;
bool is_recording() noexcept;

trace::NameId intern(std::string_view name) noexcept;
trace::CallId next_call_id() noexcept;
uint32_t thread_id() noexcept;

void set_rank(int rank, int ranks) noexcept;
void add(const trace::HostEvent& event) noexcept;
void add(const trace::Transfer& transfer) noexcept;
void add(const trace::GpuOperation& operation) noexcept;

/// Counts a record that its source had to give up.
void drop() noexcept;

}  // namespace gpuspan::record
