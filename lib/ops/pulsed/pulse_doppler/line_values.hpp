#pragma once

#include "ops/pulsed/detection/delay_search.hpp"
#include "ops/pulsed/pulse_doppler/interpolation.hpp"
#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"

namespace gpuproc::detect {

/// Reads a target's delay, and how that grows, from the complex values of the gates on its line.
/// It serves all the periods that have the same codes and pulses, on several threads.
class LineValues {
 public:
  /// `gates` are the responses of that period's map.
  LineValues(const Period& period, const PulseDopplerOptions& options, const MapResponses& gates);

  /// The values must lie one sample apart.
  [[nodiscard]] Interpolator::Place place_of(const DetectedCell& cell) const;
  /// True if the delay of a target at this `place` grows at this `rate`, in samples for each sample
  /// of time, and false if it stands. Unset if it does neither, or if a fit might tell better.
  [[nodiscard]] std::optional<bool> walks_at(double rate, const DetectedCell& cell,
                                             const Interpolator::Place& place) const;
  /// The rms time from the period's middle, as the window weighs the pulses.
  [[nodiscard]] double duration() const { return duration_; }

 private:
  /// The taps of the outer delays reach beyond the values, and meet zeros there.
  static constexpr Index kMargin = 2;
  static constexpr Index kPaddedLags = Surroundings::kLags + 2 * kMargin;
  using Sums = std::array<Complex128, kPaddedLags>;

  /// Of some `halves` of the period.
  [[nodiscard]] static Sums sums_of(const DetectedCell& cell, Range halves);
  [[nodiscard]] double power_of(const Sums& sums, Arrival arrival) const;
  [[nodiscard]] double noise_behind(const DetectedCell& cell, Arrival arrival) const;

  std::shared_ptr<const Waveform> waveform_;
  double spacing_;  // The samples from lag to lag.
  std::vector<Complex128> overlaps_;
  std::array<double, 2> middles_{};  // The mean time of each half.
  double duration_ = 0;
};

}  // namespace gpuproc::detect
