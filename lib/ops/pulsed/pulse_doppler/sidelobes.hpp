#pragma once

#include "ops/pulsed/detection/period.hpp"

namespace gpuproc::detect {

/// The most power that a target leaves in other cells of a map, as shares of its peak's.
struct MapSidelobes {
  /// `far` counts from so many `gates` on, which are `spacing` samples apart.
  MapSidelobes(const Period& period, Index gates, Index spacing);

  /// A sidelobe of this many noise powers seldom lifts a cell over the threshold.
  static constexpr double kHarmless = 1.5;

  double far;
  /// At any distance, on other lines than the target's own. What differs from code to code lies
  /// there: on one line if two codes take turns, and spread over all if they are random.
  double on_other_lines = 0;
};

}  // namespace gpuproc::detect
