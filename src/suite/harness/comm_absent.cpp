#include <stdexcept>

#include "suite/harness/comm.hpp"

namespace gpuspan::suite {

std::unique_ptr<Comm> start_mpi() { throw std::logic_error("the suite was built without MPI"); }

}  // namespace gpuspan::suite
