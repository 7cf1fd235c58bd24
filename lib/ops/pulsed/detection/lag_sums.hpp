#pragma once

#include "ops/pulsed/detection/delay_search.hpp"
#include "ops/pulsed/detection/stacks.hpp"

namespace gpuproc::detect {

/// The samples' correlations with the code at the whole delays around a track. The power of any
/// track nearby, through any response, is an interpolation of these.
class LagSums {
 public:
  /// The most groups of pulses that are kept apart.
  static constexpr Index kMostGroups = 256;

  struct Detail {
    Index groups = 1;  ///< At least.
    Index segments =
        1;            ///< The parts of a pulse. With several, a nearby frequency needs no new sums.
    Index reach = 0;  ///< The delays on either side, beyond what a response needs.
  };

  struct Powers {
    double coherent = 0;
    double by_group = 0;  ///< With an amplitude for each group.
  };

  /// The phases from pulse to pulse stay those of `track`, whichever is asked for later.
  LagSums(Residual& residual, const Track& track, Detail detail);

  /// Prepares for `track`, and reads the samples again if it is too far from the last.
  void follow(const Track& track);
  /// These need a track that was followed, or one that is less than a sample from it.
  [[nodiscard]] Match match(Index group, Index response, double delay) const;
  [[nodiscard]] Powers powers(const Track& track, Index response);

  [[nodiscard]] const std::vector<PulseGroup>& groups() const { return groups_; }
  [[nodiscard]] bool has_each_pulse() const {
    return length_of(groups_) == residual_.period.pulses();
  }
  /// The delays of a group run from half() before its origin to half() after it.
  [[nodiscard]] Index half() const { return half_; }
  [[nodiscard]] Index lags() const { return 2 * half_ + 1; }
  [[nodiscard]] const Complex128* sums(Index group) const { return &sums_[group * lags()]; }
  /// (lags, lags): what the sum at each lag would be for an echo at each.
  [[nodiscard]] const Complex128* overlaps(Index group) const {
    return &overlaps_[group * lags() * lags()];
  }

 private:
  void correlate(const Track& track);
  void find_overlaps();
  void join_segments(const Track& track);

  Residual& residual_;
  Track phases_;
  PulseWeights weights_;
  Index segments_;
  Index half_;
  std::vector<PulseGroup> groups_;
  Track correlated_;
  std::vector<Complex128> segment_sums_;        // (groups, segments, lags)
  std::array<double, 2> joined_for_{NAN, NAN};  // A frequency and a chirp.
  std::vector<Complex128> sums_;
  std::vector<Complex128> overlaps_;
};

}  // namespace gpuproc::detect
