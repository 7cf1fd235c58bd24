#pragma once

#include "ops/pulsed/detection/fit.hpp"
#include "ops/pulsed/detection/fluctuation.hpp"
#include "ops/pulsed/detection/lag_sums.hpp"
#include "ops/pulsed/detection/polish.hpp"

/// The steps of fit_echo(), and what they share.
namespace gpuproc::detect {

/// In noise powers: what a model must gain by one more parameter, or by leaving what was asked for.
constexpr double kClearGain = 10;

/// A motion that the target may have, as a change of the chosen one at the period's start.
struct Alternative {
  Belief frequency{0, 0, 1};
  double delay = 0;
  double delay_spread = 0;  ///< Among the motions that it stands for.
};

struct Fitting {
  [[nodiscard]] const Period& period() const { return residual.period; }
  /// What limits the knowledge that comes from within the pulses.
  [[nodiscard]] double doubt() const { return std::max(noise, misfit); }
  /// The power in one sample of a chirp, whose ends no model knows to within a sample; 0 for other
  /// codes.
  [[nodiscard]] double edge_power() const {
    return period().waveform->coupling != 0 ? summits.front().power / real(period().length) : 0;
  }
  /// In the unit of doubt(): what a chirp must gain to go against what is expected of it.
  [[nodiscard]] double clear_gain() const { return kClearGain + 3 * edge_power() / doubt(); }
  /// The power of a track near the echo's. As far as the target fades, its pulses count alone.
  [[nodiscard]] double power_of(LagSums& sums, const Track& track, Index response) const;
  /// The delay near the track's at which that power is greatest, and its merit over doubt().
  [[nodiscard]] Node best_delay(LagSums& sums, Track track, Index response) const;

  Residual& residual;
  const Motions& motions;
  Echo echo;
  double noise;  ///< Behind the echo's response.
  double misfit;
  double at_edges;

  // These are as find_motion() left them.
  Segments segments;
  std::vector<Summit> summits;  ///< The first is the chosen one.
  Fluctuation fluctuation;

  std::vector<Alternative> alternatives{{}};
};

/// Changes how a track's delay moves, but not the phases that the receiver sees.
[[nodiscard]] Track retimed(Track track, double walk, double drift);

/// Decimation folds all frequencies into one band. This looks at the rest of them, and goes there
/// if the echo is much stronger.
void find_alias(Fitting& fitting);

/// Fits the frequency and the chirp to the phases. If it `looks_far`, it tries all within a pulse's
/// bandwidth and a step of the grid; otherwise it climbs from the track's.
void find_motion(Fitting& fitting, bool looks_far);

/// Makes the segments of the echo as it is.
void cut_segments(Fitting& fitting);

/// Tries the whole delays within `reach` samples, for a target that walks and for one that does
/// not.
void find_whole_delay(Fitting& fitting, double reach);

/// Fits the delay and the response.
void find_delay(Fitting& fitting, LagSums& sums);

/// Fits the delay's course from pulse to pulse, where that clearly differs from what the phase
/// says.
void find_timing(Fitting& fitting, LagSums& sums);

/// One standard deviation of the delay at the period's start, for the chosen motion.
[[nodiscard]] double delay_deviation(const Fitting& fitting, LagSums& sums, double noise);

/// Fits the frequency within the pulses, with the delay that suits each. That chooses among the
/// repeats of evenly spaced pulses, and is all that a single pulse or an incoherent target gives.
void find_repeat(Fitting& fitting, LagSums& sums);

}  // namespace gpuproc::detect
