#pragma once

#include <functional>

#include "core/index.hpp"

namespace gpuproc {

/// The cells that one gate's search covers. Times are in decimated samples.
struct SearchCells {
  Index nfft = 1;
  Index pulses = 1;
  Index blocks = 1;  ///< The decimated samples in each pulse.
  std::function<Index(Index)> first_block;
  Index chirps = 1;
  double chirp_step = 0;  ///< Neighbouring chirps differ by this many turns at time 1.
};

/// How many independent cells would give false alarms as often as the grid does, at the threshold
/// for `pfa`. Zero-padding, the gaps between pulses and close chirps all make cells alike.
[[nodiscard]] double independent_cells(const SearchCells& grid, double pfa);

}  // namespace gpuproc
