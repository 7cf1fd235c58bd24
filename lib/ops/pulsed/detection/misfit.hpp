#pragma once

#include "ops/pulsed/detection/lag_sums.hpp"

namespace gpuproc::detect {

/// The most power, as a share of a target's, that its model may miss so many `samples` from it, and
/// so many `cycles` over a code's length from its frequency. Anything stronger is another target.
[[nodiscard]] double spill_at(const Waveform& waveform, double samples, double cycles = 0);

/// The most that a steep filter's ringing leaves beyond the taps of an echo's correction, so many
/// samples from it, as a share of its power.
[[nodiscard]] double ringing_at(const Echo& echo, double samples);

/// What the true filters of transmitter and receiver add to an echo's response.
struct Misfit {
  /// `fades` gives each pulse its own amplitude.
  Misfit(Residual& residual, const Echo& echo, bool fades, double noise);
  Misfit() = default;

  std::vector<Complex128> correction;  ///< See Echo; empty unless it is significant.
  /// The noise power that would bend the phase over the band as much, and so move the delay; 0
  /// unless it is significant.
  double of_phase = 0;
  /// Much of the misfit lies at one delay, as that from a second target would.
  bool has_point = false;
};

}  // namespace gpuproc::detect
