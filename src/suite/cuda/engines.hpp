#pragma once

#include "suite/cuda/runtime.hpp"
#include "suite/harness/backend.hpp"

namespace gpuspan::suite {

namespace mm {
std::unique_ptr<Multiplier> make_gpu_multiplier(cuda::Device& device, const Shape& shape);
}  // namespace mm

namespace nw {
std::unique_ptr<PairAligner> make_gpu_pair_aligner(cuda::Device& device, const PairJob& job);
std::unique_ptr<Band> make_gpu_band(cuda::Device& device, const Scheme& scheme, const BandLimits& limits);
}  // namespace nw

namespace adfa {
std::unique_ptr<Searcher> make_gpu_searcher(cuda::Device& device, const CodedTable& table);
}  // namespace adfa

}  // namespace gpuspan::suite
