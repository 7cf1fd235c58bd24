#pragma once

#include "ops/pulsed/detection/fit.hpp"
#include "ops/pulsed/detection/noise.hpp"

namespace gpuproc::detect {

/// A cell of a command's grid that is worth a closer look.
struct Candidate {
  Track track;
  Index delay = 0;   ///< The delay of the candidate's gate.
  double power = 0;  ///< As the energy of a target that would give it.
  double reach = 1;  ///< The samples that its target may lie from the track.
  /// If the grid has found it above the noise already, that noise, in the same unit.
  std::optional<Noise> noise;
  /// If not, its sidelobes are too weak to matter, and its echo need not be subtracted.
  bool has_sidelobes = true;
  /// It is the strongest within a code's length, and far above the typical gate. A target whose
  /// noise is mostly other targets is like that.
  bool is_prominent = false;
  bool may_be_on_ridge = true;
  /// For one that would gain little by a fit, what the grid's cells around it give instead.
  std::optional<Fit> interpolated;
};

/// What a command's kernels have found in one period, and how it finds more once echoes have been
/// subtracted. This is all in which `search` and `pulse-doppler` differ for the detector.
class Grid {
 public:
  Grid(const Recording& recording, Index number, Index valid_pulses,
       std::span<const double> energies = {})
      : period(recording, number, valid_pulses, energies), residual(period) {}
  Grid(const Grid&) = delete;
  Grid& operator=(const Grid&) = delete;
  virtual ~Grid() = default;

  /// The candidates that have not been taken yet.
  [[nodiscard]] virtual std::vector<Candidate> take_candidates() = 0;
  /// The noise around a target whose echo has been subtracted.
  [[nodiscard]] virtual Noise noise_at(const Fit& fit) = 0;
  /// Whether a candidate is a detection, if a fit finds this `power` with the plain response.
  [[nodiscard]] virtual bool detects(const Candidate& candidate, double power,
                                     const Noise& noise) const = 0;
  /// The delays of the gates that a target's echo may have changed.
  [[nodiscard]] virtual Range shadow_of(const Track& track, double snr) const = 0;
  /// The gates at these delays must be searched again. Their `noise` has fallen to about this. It
  /// is 0 beside a target on trial, where the strongest peak is a prominent candidate in any case.
  virtual void forget(Range delays, double noise) = 0;

  Period period;
  Residual residual;
  Motions motions;
  /// A cell of noise is a false alarm if it passes its mean power this many times.
  double threshold = 0;
};

}  // namespace gpuproc::detect
