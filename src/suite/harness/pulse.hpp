#pragma once

// A rank's signs of life, from which `gpuspan bench` tells which rank died or hangs.

#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "base/error.hpp"

namespace gpuspan::suite::pulse {

/// Starts the pulse, reports fatal signals, and ties this process's life to its parent's.
void start();
void identify(int rank, int ranks);

/// Shows progress. Work must call this every few seconds, from any thread, or it is taken for a hang.
void tick();

/// While one exists, the rank is waiting for others, and its lack of progress is not its own fault.
class Waiting {
 public:
  Waiting();
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting();
};

/// An event on standard output, for rank 0 alone.
void say(const nlohmann::json& event);
void say_failed(ExitStatus status, std::string_view message);
void say_exit();

}  // namespace gpuspan::suite::pulse
