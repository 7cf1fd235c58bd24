#pragma once

#include <deque>

#include "ops/pulsed/search/detect/period.hpp"

namespace gpuproc::detect {

/// The samples that one target adds to a period.
struct Echo {
  /// Each pulse's samples start this many before the track's delay, and end as many after its code.
  static constexpr Index kSkirt = 1;

  std::vector<Index> delays;       ///< Of each pulse's first sample.
  std::vector<Complex64> samples;  ///< (pulses, code length + 2 * kSkirt); empty for no echo.
};

/// The cleaned recording, less the echoes that have been found in one period. Nothing is stored but
/// those.
class Residual {
 public:
  explicit Residual(const Period& period) : period_(period) {}

  /// Fills `out` with `delays` of `pulses`, in the train's numbers. A sample that is not usable is
  /// NaN.
  void read(Range pulses, Range delays, View<Complex64, 2> out) const;

  [[nodiscard]] const Period& period() const { return period_; }
  /// The period's pulses alone, with this as their echo and gates at `delays`. It refers to this
  /// object.
  [[nodiscard]] PulseTrain train(std::vector<Index> delays) const;

  std::deque<Echo> echoes;

 private:
  const Period& period_;
};

/// Holds each pulse's residual samples around the delay that was last asked for.
class SampleWindow {
 public:
  SampleWindow(const Period& period, const Residual& residual)
      : period_(period), residual_(residual), held_(period.pulses()) {}

  /// A code's length of samples from `delay` on, with Echo::kSkirt more on either side. Those that
  /// are not usable are zero. They last until the next call for that pulse.
  [[nodiscard]] const Complex64* at(Index pulse, Index delay);
  /// Sets a code's length of `values` to zero where those samples are not usable.
  void keep_usable(Index pulse, Index delay, Complex64* values);

 private:
  struct Held {
    Range delays;
    std::vector<Complex64> samples;
    std::vector<Index> unusable;  ///< Their delays.
  };
  const Held& hold(Index pulse, Index delay);

  const Period& period_;
  const Residual& residual_;
  std::vector<Held> held_;
};

}  // namespace gpuproc::detect
