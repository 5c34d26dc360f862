#pragma once

#include <fstream>

#include "suite/harness/comm.hpp"

namespace gpuspan::suite {

/// Has this process recorded as any other program is, and carries its trace file to `gpuspan bench`.
class TraceShipper {
 public:
  /// Starts the recorder, paused. Call it before there are other threads: it changes the environment.
  TraceShipper();

  /// Collective. Sends what each rank's file has gained since the last call.
  void ship(Comm& world);

 private:
  std::ifstream file_;
};

}  // namespace gpuspan::suite
