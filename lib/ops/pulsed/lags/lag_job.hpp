#pragma once

#include <atomic>

#include "kernels/lags/frames.hpp"
#include "ops/pulsed/lags/lag_geometry.hpp"
#include "ops/pulsed/periods/periods.hpp"

namespace gpuproc {

/// What the runs of one job share.
struct LagJob {
  LagJob(const PulseTrain& train, const LagOptions& options, const CleaningOptions& cleaning);

  /// The period's pulses. The last period also has those that the recording's end cuts off: they
  /// are not counted, but their samples hold the echoes of those that are.
  [[nodiscard]] Range frames(Index period) const;
  /// The parts in which the right side of so many pulses is summed.
  [[nodiscard]] Index slices_for(Index pulses) const;
  /// The size of one group's moments; 0 if no group has any.
  [[nodiscard]] Index moment_bytes() const;
  /// The groups that can have moments, in a step of up to so many pulses.
  [[nodiscard]] Index moments_for(Index pulses) const;

  LagGeometry geometry;
  FrameTimes times;
  Range frame_delays;  ///< The delays that a block holds to make its frames.
  Periods periods;
  Index cut_off = 0;
  bool measures_variances;

  // With --mix: see Mixer.
  std::vector<Complex64> turns_within;
  std::vector<Complex128> turns_of_times;

  // With --outliers: the windows that are watched, and which of them is each gate's first.
  std::vector<Index> watched_delays;
  std::vector<Index> first_windows;
  std::optional<GateWindows> watched;

  mutable std::atomic<bool> warned_of_code = false;
};

}  // namespace gpuproc
