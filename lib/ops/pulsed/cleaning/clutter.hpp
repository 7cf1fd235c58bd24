#pragma once

#include "core/thread_pool.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"

namespace gpuproc {

/// The least-squares fit of an echo by motionless copies of what was sent, one for each delay:
/// z(t) = sum over d of h[d] * sent(t - d).
class ClutterFit {
 public:
  static constexpr Index kMostDelays = 4096;
  [[nodiscard]] static Index bytes_for(Index delays);

  /// Fits the usable samples of the valid ones of `pulses`, each `less` an offset. It refers to
  /// `train`.
  ClutterFit(const PulseTrain& train, Range pulses, Range delays, Complex64 less, ThreadPool& pool);

  void subtract(Range positions, Complex64* samples) const;

 private:
  const PulseTrain& train_;
  Range delays_;
  ThreadPool& pool_;
  std::vector<Complex128> amplitudes_;
};

}  // namespace gpuproc
