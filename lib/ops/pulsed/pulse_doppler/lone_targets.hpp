#pragma once

#include "ops/pulsed/pulse_doppler/interpolation.hpp"
#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"

namespace gpuproc::detect {

/// Places a target by the map alone, if the cells around it hold nothing but its own response and
/// noise. A fit of the samples would then place it little better.
/// It serves all the periods that have the same codes and pulses, on several threads.
class LoneTargets {
 public:
  struct Place {
    Interpolator::Place gate;
    Interpolator::Place line;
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
  [[nodiscard]] std::optional<Place> place_of(const DetectedCell& cell, double threshold) const;

 private:
  [[nodiscard]] Interpolator::Place place_by_values(const DetectedCell& cell) const;
  [[nodiscard]] bool explains(const Place& place, const DetectedCell& cell, double threshold) const;

  std::shared_ptr<const Waveform> waveform_;
  Extent cells_;
  Index spacing_;
  std::shared_ptr<const Lines> lines_;
  MapResponses gates_;
  // A peak that is one gate wide is placed by the complex values on its line, which have these
  // overlaps. A wider one is placed by the amplitudes.
  std::vector<Complex128> overlaps_;
  std::optional<Interpolator> along_gates_;
};

}  // namespace gpuproc::detect
