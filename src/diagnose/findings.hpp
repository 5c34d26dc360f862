#pragma once

#include "diagnose/fixes.hpp"
#include "diagnose/places.hpp"

namespace gpuspan::diagnose {

/// What replay says that a change gives.
struct Saving {
  int64_t ns = 0;
  std::optional<int64_t> step_ns;  ///< The median steady step afterwards.
};

struct Finding {
  const Fix* fix = nullptr;
  std::string evidence;
  Place place;  ///< Where most of the saving lies.
  Saving alone;
  Saving with_those_above;
};

/// The fixes that each save 0.5% of the run or more, the largest first.
std::vector<Finding> price_fixes(const Recording& recording, const std::optional<Steps>& steps,
                                 const Places& places);

}  // namespace gpuspan::diagnose
