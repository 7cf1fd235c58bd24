#pragma once

#include "ops/pulsed/detection/residual.hpp"

namespace gpuproc::detect {

/// Samples times the conjugate of an echo, summed over equal stretches of each pulse. The power of
/// their total is that of the matched filter.
struct Segments {
  /// At most `each` in a pulse.
  Segments(Residual& residual, const Echo& echo, Index each);
  Segments() = default;

  Index per_pulse = 1;
  std::vector<Complex128> sums;   ///< (pulses, per_pulse)
  std::vector<double> shares;     ///< Each one's share of a steady target's amplitude.
  std::vector<double> variances;  ///< Each one's share of the noise's power.
  std::vector<double> times;      ///< From the period's middle to theirs.
  double energy = 0;              ///< The echo's usable energy, for an amplitude of 1.

  [[nodiscard]] Index size() const { return length_of(sums); }
  [[nodiscard]] Complex128 total() const;
  /// Makes them what they would be if the track's frequency and chirp were higher by so much.
  void turn(double by_frequency, double by_chirp);
  /// With those of each pulse added.
  [[nodiscard]] Segments by_pulse() const;
  /// With all pulses added.
  [[nodiscard]] Segments by_place() const;
  /// As the period's canceller and window leave them. They are of this track, and one a pulse.
  [[nodiscard]] Segments tapered(const Period& period, const Track& track) const;
};

}  // namespace gpuproc::detect
