#pragma once

#include <cmath>
#include <functional>

#include "core/index.hpp"

namespace gpuproc {

/// The cells that one gate's search covers. Times are in decimated samples.
struct SearchCells {
  Index nfft = 1;
  Index pulses = 1;
  Index blocks = 1;  ///< Of each pulse.
  std::function<Index(Index)> first_block;
  Index chirps = 1;
  double chirp_step = 0;  ///< Neighbouring chirps differ by this many turns at time 1.
};

/// How many independent cells would give false alarms as often as the grid does, at the threshold
/// for `pfa`. Zero-padding, the gaps between pulses and close chirps all make cells alike.
[[nodiscard]] double independent_cells(const SearchCells& grid, double pfa);

/// The power, over the mean noise power, that any of `cells` exceeds with the chance `pfa`.
[[nodiscard]] double threshold_for(double cells, double pfa);

/// A level that the sum of `count` noise powers, each of mean 1, passes less than once in 10^5
/// times.
[[nodiscard]] inline double rarely_exceeded_sum(double count) {
  return count + 5 * std::sqrt(count) + 8;
}

/// What such a threshold becomes over a noise power that is itself the mean of so many independent
/// `samples`.
[[nodiscard]] double over_estimated_noise(double threshold, double samples);

}  // namespace gpuproc
