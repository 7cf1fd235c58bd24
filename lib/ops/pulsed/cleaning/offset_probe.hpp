#pragma once

#include <vector>

#include "ops/pulsed/cleaning/survey.hpp"

namespace gpuproc {

/// The mean sample in each of a few cells of some delays. An offset is the same in all of them,
/// which a motionless echo is not.
class OffsetProbe {
 public:
  /// It reads about so many `samples`.
  OffsetProbe(const PulseTrain& train, Range delays, Index samples, ThreadPool& pool);

  /// False if there were too few delays or samples to tell.
  [[nodiscard]] bool has_verdict() const { return !quiet_delays_.empty(); }
  /// The offset's power over the noise's, if it is certainly there; otherwise 0.
  [[nodiscard]] double ratio() const { return ratio_; }
  /// The longest run of delays whose mean is the offset and no echo.
  [[nodiscard]] Range quiet_delays() const { return quiet_delays_; }
  /// True if an echo moves the mean of any other delays.
  [[nodiscard]] bool saw_echo() const { return saw_echo_; }
  /// True if several neighbouring samples were exactly zero, as those of a shut receiver are.
  [[nodiscard]] bool saw_zeros() const { return saw_zeros_; }

 private:
  struct Cell {
    SampleSums sums;
    double pulses = 0;
    double energy_of_means = 0;  ///< That each pulse's own mean holds.
    bool has_zeros = false;
    Range delays;

    [[nodiscard]] static Cell of_pulse(View<const Complex64> samples);
    void add(const Cell& other);
    [[nodiscard]] Complex128 mean() const { return sums.sum * (1 / sums.count); }
    /// How much the pulses' means differ, as the variance of one sample that would explain it.
    [[nodiscard]] double wobble() const;
  };

  void judge(const std::vector<Cell>& cells);

  double ratio_ = 0;
  Range quiet_delays_;
  bool saw_echo_ = false;
  bool saw_zeros_ = false;
};

}  // namespace gpuproc
