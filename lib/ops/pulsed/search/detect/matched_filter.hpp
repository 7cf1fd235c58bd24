#pragma once

#include "ops/pulsed/search/detect/residual.hpp"

namespace gpuproc::detect {

/// Samples times the conjugate of a track's echo, summed over equal stretches of each pulse.
struct Segments {
  Index per_pulse = 1;
  std::vector<Complex128> sums;  ///< (pulses, per_pulse)
  std::vector<double> energies;  ///< Of the code in each.
  std::vector<double> times;     ///< From the period's middle to theirs.

  /// Their sum, had the track been adjusted by so much.
  [[nodiscard]] Complex128 total(double by_frequency = 0, double by_chirp = 0) const;
};

/// The filter for one track, on the residual samples.
class MatchedFilter {
 public:
  MatchedFilter(const Period& of, const Residual& residual) : period(of), window_(of, residual) {}

  /// Makes this track's echo the one that is matched.
  void follow(const Track& track);
  [[nodiscard]] const Track& track() const { return track_; }
  /// A pulse's code, with the track's phase; zero where the track's samples are not usable.
  [[nodiscard]] const Complex64* replica(Index pulse) const {
    return &replica_[pulse * period.length];
  }
  /// What was received of it, with Echo::kSkirt more samples on either side.
  [[nodiscard]] const Complex64* samples(Index pulse) {
    return window_.at(pulse, track_.delay_of(period, pulse));
  }

  /// The sum of a pulse's samples from any `delay` on, times the conjugate of its replica.
  [[nodiscard]] Complex128 correlate(Index pulse, Index delay);
  /// At most `per_pulse` in each pulse; of the samples less `removed`, if that is given.
  [[nodiscard]] Segments segments(Index per_pulse, const Echo* removed = nullptr);

  const Period& period;

 private:
  void keep_usable();

  SampleWindow window_;
  Track track_;
  std::vector<Complex64> replica_;
};

}  // namespace gpuproc::detect
