#pragma once

#include "ops/pulsed/search/detect/residual.hpp"
#include "ops/pulsed/search/search.hpp"

namespace gpuproc::detect {

/// The row pass's values for the gates of one period, by PeakMap.
using Peaks = std::array<std::vector<float>, kPeakMaps>;

/// A gate whose peak is worth a closer look.
struct Candidate {
  Index gate;
  /// It is the strongest within a code's length, and far above the typical gate. A strong target
  /// between two gates is like that, although its own sidelobes may hide it at its gate.
  bool prominent;
};

/// Picks the few gates that may hold a target, so that the samples need be read only for those.
class Screen {
 public:
  Screen(const PulseTrain& train, const SearchGrid& grid);

  /// Noise alone passes this many times its own power with the chance --pfa.
  [[nodiscard]] double threshold() const { return threshold_; }
  /// The gates, in order of delay.
  [[nodiscard]] const std::vector<Index>& by_delay() const { return by_delay_; }
  /// The places in by_delay() of the gates from `delays`.
  [[nodiscard]] Range places_of(Range delays) const;

  /// With so few decimated samples, /noise is too rough, and candidates() needs the samples.
  [[nodiscard]] bool needs_samples(Index pulses) const;
  /// The strongest first. `samples` may be null unless needs_samples().
  [[nodiscard]] std::vector<Candidate> candidates(const Peaks& peaks, Index pulses,
                                                  const Residual* samples) const;

 private:
  [[nodiscard]] std::vector<float> mean_sample_powers(const Residual& samples) const;

  const PulseTrain& train_;
  const SearchGrid& grid_;
  double threshold_;
  std::vector<Index> by_delay_;
};

}  // namespace gpuproc::detect
