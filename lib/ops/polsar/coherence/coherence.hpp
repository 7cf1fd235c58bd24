#pragma once

#include <vector>

#include "ops/operation.hpp"
#include "ops/polsar/matrices/averaging.hpp"
#include "ops/polsar/series/series_output.hpp"

namespace gpuproc::polsar {

struct InterferometricPair {
  Index first;
  Index second;
};

struct Interferograms {
  std::vector<InterferometricPair> pairs;
  double looks = 1;  ///< The equivalent looks of a whole window.
  SeriesOutput output;
};

/// Each of the `dates` is one complex channel. `averaging` has the crop, the looks and the boxcar.
[[nodiscard]] std::unique_ptr<Computation> make_coherence(const std::vector<Scene>& dates,
                                                          const Averaging& averaging,
                                                          const Interferograms& wanted);

[[nodiscard]] Operation coherence_operation();

}  // namespace gpuproc::polsar
