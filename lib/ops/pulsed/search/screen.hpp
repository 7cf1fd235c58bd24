#pragma once

#include "ops/pulsed/detection/residual.hpp"
#include "ops/pulsed/search/search.hpp"

namespace gpuproc::detect {

/// The row pass's values for the gates of one period, by PeakMap.
using Peaks = std::array<std::vector<float>, kPeakMaps>;

/// Picks the few gates that may hold a target, so that the samples need be read only for those.
class Screen {
 public:
  struct Pick {
    Index gate;
    bool is_prominent;  ///< See Candidate.
  };

  Screen(const PulseTrain& train, const SearchGrid& grid);

  /// Noise alone lifts a gate's peak to this many times its own power with the chance --pfa.
  [[nodiscard]] double threshold() const { return threshold_; }
  /// The threshold for the power that a fit finds between the cells, with half that chance.
  [[nodiscard]] double fit_threshold() const { return fit_threshold_; }
  /// A peak below so many times the noise is not looked at.
  [[nodiscard]] double least() const { return least_; }
  /// The gates, in order of delay.
  [[nodiscard]] const std::vector<Index>& by_delay() const { return by_delay_; }
  /// The places in by_delay() of the gates from `delays`.
  [[nodiscard]] Range places_of(Range delays) const;

  /// With so few decimated samples, /noise is too rough, and pick() needs the samples.
  [[nodiscard]] bool needs_samples(Index pulses) const;
  [[nodiscard]] std::vector<Pick> pick(const Peaks& peaks, Index pulses, Residual& samples) const;
  /// False if a period's /peak_power and /noise show that it has no target. It must not need
  /// samples.
  [[nodiscard]] bool may_hold_target(std::span<const float> power, std::span<const float> levels,
                                     Index pulses) const;

 private:
  [[nodiscard]] std::vector<Pick> pick(std::span<const float> power, std::span<const float> levels,
                                       Index pulses) const;
  /// A peak below so many times a level that is the mean of `count` values is not looked at.
  [[nodiscard]] double least_over(double count) const;
  /// The mean of the levels of `count` gates around one, a code's length apart; NaN if the grid
  /// lacks any.
  [[nodiscard]] double wider_level(std::span<const float> levels, Index gate, Index count) const;
  [[nodiscard]] bool may_have_picks(std::span<const float> power, std::span<const float> levels,
                                    double least) const;
  /// The lowest of the gates' levels in noise alone, over the noise power. With a short code it is
  /// far under 1.
  [[nodiscard]] double usual_lowest_level(Index pulses, bool by_samples) const;
  [[nodiscard]] std::vector<float> mean_sample_powers(Residual& samples) const;

  const PulseTrain& train_;
  const SearchGrid& grid_;
  double threshold_;
  double fit_threshold_;
  double least_;
  std::vector<Index> by_delay_;
};

}  // namespace gpuproc::detect
