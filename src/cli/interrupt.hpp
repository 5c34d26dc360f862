#pragma once

namespace gpuspan::cli {

/// From now on, Ctrl-C, SIGTERM and SIGHUP are noted instead of ending the process, and a closed pipe is
/// an error on writing.
void defer_interrupts();

/// From now on, those signals remove a half-written AtomicFile before they end the process.
void clean_up_on_interrupt();

bool is_interrupted();

/// Ends the process by the signal that was noted, if any, so that a calling shell stops too.
void end_if_interrupted();

}  // namespace gpuspan::cli
