#pragma once

#include "ops/pulsed/cleaning/host_pulses.hpp"
#include "ops/pulsed/pulse_doppler/false_alarms.hpp"

namespace gpuproc {

/// How the noise of two gates is correlated: as the code is with itself at their distance, or
/// for sweeps as the transform of the squared window is.
class GateCorrelation {
 public:
  /// `nfft` is that of sweeps, or 0.
  explicit GateCorrelation(Index nfft = 0) : nfft_(nfft) {}

  /// `window` lies over the code, unless it is empty.
  void add(View<const Complex64> sent, const std::vector<float>& window);
  [[nodiscard]] Index codes() const { return length_of(codes_); }

  /// For `count` gates that are `spacing` samples apart.
  [[nodiscard]] std::vector<WindowSide::Number> of(Index spacing, Index count) const;
  /// True if a threshold for the one serves the other too.
  [[nodiscard]] bool is_like(const GateCorrelation& other, Index spacing) const;

 private:
  [[nodiscard]] WindowSide::Number at(Index lag) const;

  Index nfft_;
  std::vector<std::vector<Complex64>> codes_;  // Each with an energy of 1.
};

/// What the CFAR of all runs of a job share: the correlation that its first codes give.
class RuleBook {
 public:
  RuleBook(const PulseTrain& train, std::vector<float> code_window);

  [[nodiscard]] const std::shared_ptr<const GateCorrelation>& usual() const { return usual_; }
  /// The correlation in the period `pulses`; usual() if their codes are like the first.
  [[nodiscard]] std::shared_ptr<const GateCorrelation> correlation_of(HostPulses& codes,
                                                                      Range pulses) const;

 private:
  [[nodiscard]] GateCorrelation sample(HostPulses& codes, Range pulses, Index count) const;

  std::vector<float> window_;
  Index spacing_;
  std::shared_ptr<const GateCorrelation> usual_;
};

}  // namespace gpuproc
