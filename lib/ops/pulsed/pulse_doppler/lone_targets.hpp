#pragma once

#include "ops/pulsed/pulse_doppler/line_values.hpp"

namespace gpuproc::detect {

/// Places a target by the map alone, if the cells around it hold nothing but its own response and
/// noise. A fit of the samples would then place it little better.
/// It serves all the periods that have the same codes and pulses, on several threads.
class LoneTargets {
 public:
  struct Place {
    Interpolator::Place gate;
    Interpolator::Place line;
    bool walks = true;  ///< If not, its delay stays the same whatever its frequency.
  };

  /// How the map responds along its lines, which does not depend on the codes.
  struct Lines {
    Lines(const Period& period, const PulseDopplerOptions& options);

    MapResponses responses;
    Interpolator interpolator;
  };

  /// False if a fit would place even such a target clearly better, or if pulses are missing.
  [[nodiscard]] static bool suit(const Period& period, const PulseDopplerOptions& options);

  /// The period must suit them. The `lines` are those of any such period of the same length.
  LoneTargets(const Period& period, const PulseDopplerOptions& options,
              std::shared_ptr<const Lines> lines);

  /// Unset unless the cell is such a target's. A cell of noise passes its mean `threshold` times.
  /// A target on its line would walk at this `rate`.
  [[nodiscard]] std::optional<Place> place_of(const DetectedCell& cell, double threshold,
                                              double rate) const;

 private:
  [[nodiscard]] bool explains(const Place& place, const DetectedCell& cell, double threshold) const;

  Extent cells_;
  Index spacing_;
  std::shared_ptr<const Lines> lines_;
  MapResponses gates_;
  // A peak that is one gate wide is placed by the complex values, and a wider one by amplitudes.
  LineValues values_;
  std::optional<Interpolator> along_gates_;
};

}  // namespace gpuproc::detect
