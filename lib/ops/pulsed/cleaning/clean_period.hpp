#pragma once

#include "ops/pulsed/cleaning/cleaning_options.hpp"
#include "ops/pulsed/cleaning/clutter.hpp"

namespace gpuproc {

/// What a train's periods are to be measured for.
struct Cleaning {
  CleaningOptions options;
  ThreadPool* pool;
  /// The train with only the calibration window usable, if that is otherwise left out.
  std::optional<PulseTrain> calibration;
};

/// The offset and the clutter of one period. Measuring them reads the period, so that a pass which
/// subtracts them need hold none of it. A train without such options gets one that changes nothing.
class CleanPeriod {
 public:
  CleanPeriod(const PulseTrain& train, Range pulses);
  CleanPeriod(const CleanPeriod&) = delete;
  CleanPeriod& operator=(const CleanPeriod&) = delete;
  ~CleanPeriod() = default;

  [[nodiscard]] Range pulses() const { return pulses_; }
  /// Its echo is as recorded, because that is what shows a dropout. Its tx is without the offset.
  [[nodiscard]] const PulseTrain& train() const { return train_; }
  /// Subtracts both from the usable ones of `samples`, which were read from `positions`.
  void subtract(Range positions, Complex64* samples) const { subtract(train_, positions, samples); }
  /// The same with the samples that `usable` has.
  void subtract(const PulseTrain& usable, Range positions, Complex64* samples) const;

 private:
  PulseTrain train_;
  Range pulses_;
  Complex64 offset_{};
  std::optional<ClutterFit> clutter_;
};

}  // namespace gpuproc
