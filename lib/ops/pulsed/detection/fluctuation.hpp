#pragma once

#include "ops/pulsed/detection/segments.hpp"

namespace gpuproc::detect {

/// How a target's pulses differ from those of a steady one: by fading, or by the radar's own phase
/// noise. The levels are the noise powers that would explain as much.
struct Fluctuation {
  /// `raw` has a segment for each pulse, and `tapered` is what the period's filter makes of them.
  /// The fit has taken the phase's first `fitted` powers of time.
  Fluctuation(const Period& period, const Segments& raw, const Segments& tapered, Index fitted,
              double noise, double noise_gain);
  Fluctuation() = default;

  double of_phase = 0;  ///< What disturbs the frequency; at least the noise.
  double level = 0;     ///< The scatter of amplitude and phase together; at least the noise.
  bool is_significant = false;
  /// Other lines at the target's range hold as much as it does, so only a smooth window keeps them
  /// out.
  bool has_clutter = false;
  /// The differences stand out at one frequency, as those from a second target would.
  bool has_line = false;
  /// The pulses add up no better than random phases would at the best of the frequencies tried.
  bool is_incoherent = false;
};

/// The level of the slowest wiggles in the segments' phases beyond their first `fitted` powers of
/// time, if it is significantly above `noise`; otherwise `noise`.
[[nodiscard]] double phase_scatter(const Segments& segments, Index fitted, double noise);

}  // namespace gpuproc::detect
