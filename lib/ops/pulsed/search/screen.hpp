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
  /// The same for the power that a fit finds between the cells, with half that chance.
  [[nodiscard]] double fit_threshold() const { return fit_threshold_; }
  /// A peak below so many times the noise is not looked at.
  [[nodiscard]] double least() const { return least_; }
  /// The gates, in order of delay.
  [[nodiscard]] const std::vector<Index>& by_delay() const { return by_delay_; }
  /// The places in by_delay() of the gates from `delays`.
  [[nodiscard]] Range places_of(Range delays) const;

  /// With so few decimated samples, /noise is too rough, and pick() needs the samples.
  [[nodiscard]] bool needs_samples(Index pulses) const;
  /// `samples` may be null unless needs_samples().
  [[nodiscard]] std::vector<Pick> pick(const Peaks& peaks, Index pulses, Residual* samples) const;

 private:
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
