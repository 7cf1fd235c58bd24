#pragma once

#include <array>

#include "ops/pulsed/cleaning/outliers.hpp"

namespace gpuproc {

/// Measures one period's noise and calibration windows.
class NoiseLevels {
 public:
  /// The power of some usable samples, and their number.
  struct Sum {
    double power = 0;
    Index samples = 0;
  };
  using Sums = std::array<Sum, 2>;  ///< Of the noise window, and of the calibration window.

  /// It refers to `period`, whose train has a noise window.
  explicit NoiseLevels(const CleanPeriod& period);

  /// May be called from several threads.
  [[nodiscard]] Sums measure(Index pulse) const;
  /// Of a valid pulse.
  void add(const Sums& sums);
  /// The noise power and the system temperature; NaN for what could not be measured.
  [[nodiscard]] std::array<float, 2> results() const;

 private:
  [[nodiscard]] Sum measure(const PulseTrain& usable, Index pulse, Range window) const;

  const CleanPeriod& period_;
  const Cleaning& cleaning_;
  std::optional<OutlierLimits> limits_;  // A satellite may cross the noise window too.
  Sums totals_;
};

}  // namespace gpuproc
