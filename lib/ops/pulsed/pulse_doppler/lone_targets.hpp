#pragma once

#include "ops/pulsed/pulse_doppler/interpolation.hpp"
#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"

namespace gpuproc::detect {

/// Places a target by the map alone, if the cells around it hold nothing but its own response and
/// noise. A fit of the samples would then place it little better, and its echo hides no other.
/// It serves all the periods that have the same code and all their pulses, on several threads.
class LoneTargets {
 public:
  struct Place {
    Interpolator::Place gate;
    Interpolator::Place line;
  };

  /// The gates lie `spacing` samples apart.
  LoneTargets(const Period& period, const PulseDopplerOptions& options, Index spacing);

  /// Unset unless the cell is such a target's. A cell of noise passes its mean `threshold` times.
  [[nodiscard]] std::optional<Place> place_of(const DetectedCell& cell, double threshold) const;

 private:
  [[nodiscard]] bool explains(const Place& place, const DetectedCell& cell, double threshold) const;

  Extent cells_;
  Index spacing_;
  double far_sidelobe_;  // The most beyond the surroundings, as a share of the peak's power.
  MapResponses lines_;
  MapResponses gates_;
  Interpolator along_lines_;
  Interpolator along_gates_;
};

}  // namespace gpuproc::detect
