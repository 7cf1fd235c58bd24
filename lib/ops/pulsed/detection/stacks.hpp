#pragma once

#include "ops/pulsed/detection/residual.hpp"
#include "ops/pulsed/detection/taper.hpp"

namespace gpuproc::detect {

/// Consecutive pulses in which a target hardly moves, so that their samples can be added first.
struct PulseGroup {
  Range pulses;
  Index origin = 0;  ///< The whole delay that is nearest to the target's.
  double time = 0;   ///< These three are means over its pulses.
  double squared_time = 0;
  double lateness = 0;

  [[nodiscard]] double delay_of(const Track& track) const;
};

/// At least `fewest` groups, as far as there are pulses, and not many more than `most`.
[[nodiscard]] std::vector<PulseGroup> group_pulses(const Period& period, const Track& track,
                                                   const PulseWeights& weights, Index fewest,
                                                   Index most);

/// What a group's pulses received, weighted and without the track's phase.
struct Stack {
  Index group;
  const Complex64* samples;  ///< At the group's origin; `margin` more lie beyond either end.
  const Complex64* code;
  const Residual::Row& row;  ///< Of its last pulse.
};

/// Calls `visit` for each group if the pulses share their code, and otherwise for each pulse.
/// `across` gives the phases from pulse to pulse, and `within` the frequency within them.
void for_each_stack(Residual& residual, const Track& across, const Track& within,
                    const PulseWeights& weights, const std::vector<PulseGroup>& groups,
                    Index margin, const std::function<void(const Stack&)>& visit);

}  // namespace gpuproc::detect
