#pragma once

#include "ops/pulsed/cleaning/clean_period.hpp"
#include "ops/pulsed/feed/gate_windows.hpp"

namespace gpuproc {

/// The mean power of a pulse's usable samples, once cleaned, in windows of one length.
class WindowPowers {
 public:
  /// The windows start at `delays`. It refers to `period`.
  WindowPowers(const CleanPeriod& period, std::span<const Index> delays, Index length);

  [[nodiscard]] const std::vector<Index>& delays() const { return delays_; }
  [[nodiscard]] Index length() const { return length_; }
  [[nodiscard]] const CleanPeriod& period() const { return period_; }

  /// One for each window; NaN where no sample is usable.
  [[nodiscard]] std::vector<float> read(Index pulse) const;
  /// The same from clean samples that are at hand, packed as GateWindows does it.
  [[nodiscard]] std::vector<float> of(Index pulse, const Complex64* packed) const;

 private:
  const CleanPeriod& period_;
  std::vector<Index> delays_;
  Index length_;
  GateWindows windows_;
};

/// The power in each window above which a pulse is an outlier there: --outliers times the median
/// over the period's valid pulses.
class OutlierLimits {
 public:
  /// The median of a longer period is of this many pulses, so that memory does not grow with it.
  static constexpr Index kMostPulses = 1024;

  explicit OutlierLimits(WindowPowers of);

  [[nodiscard]] bool is_exceeded(Index window, float power) const {
    return power > limits_[window];
  }

  const WindowPowers powers;

 private:
  std::vector<double> limits_;
};

}  // namespace gpuproc
