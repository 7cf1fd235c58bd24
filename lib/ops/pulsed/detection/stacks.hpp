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

/// The group that holds a pulse.
[[nodiscard]] Index group_of(const std::vector<PulseGroup>& groups, Index pulse);
/// The delays of the groups' codes, with `margin` more on either side.
[[nodiscard]] Range samples_under(const Period& period, const std::vector<PulseGroup>& groups,
                                  Index margin);

/// What some pulses of a group received, weighted, without the track's phase, and added up. Only
/// pulses that share their code are added.
struct Stack {
  const PulseGroup& group;
  Range pulses;
  const Complex64* samples;  ///< At the group's origin; `margin` more lie beyond either end.
  const Complex64* code;
  const Residual::Row& row;  ///< The samples of its last pulse.
};

/// How a period's pulses are stacked.
struct Stacking {
  const Track& across;  ///< Gives the phases from pulse to pulse,
  const Track& within;  ///< and this the frequency within them.
  const PulseWeights& weights;
  const std::vector<PulseGroup>& groups;
  Index margin = 0;
  bool by_group = false;  ///< If so, each group has sums of its own.
};

/// Returns the `count` sums, or so many for each group, to which add(stack, sums) has added for
/// every stack. Several threads call it.
[[nodiscard]] std::vector<Complex128> sum_over_stacks(
    Residual& residual, const Stacking& stacking, Index count,
    const std::function<void(const Stack&, Complex128*)>& add);

}  // namespace gpuproc::detect
