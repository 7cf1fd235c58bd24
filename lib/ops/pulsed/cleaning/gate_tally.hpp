#pragma once

#include "ops/pulsed/cleaning/findings.hpp"
#include "ops/pulsed/cleaning/noise_levels.hpp"

namespace gpuproc {

/// True if pulses count differently from gate to gate.
[[nodiscard]] bool has_gate_weights(const PulseTrain& train);

/// What each pulse of one period counts for in some of its gates, and the totals so far.
class GateTally {
 public:
  /// The host memory that it takes to set up, for that many gates and pulses.
  [[nodiscard]] static Index bytes_for(const PulseTrain& train, Index gates, Index pulses);

  GateTally(std::shared_ptr<const CleanPeriod> period, Range gates);

  [[nodiscard]] const std::shared_ptr<const CleanPeriod>& period() const { return period_; }

  /// Writes, for each gate, the energy of `code` over that on the gate's usable samples; 0 where
  /// it has none, or the pulse is an outlier. `packed` are its clean samples in those gates.
  /// May be called from several threads, as may measure().
  void weigh(Index pulse, const Complex64* code, const Complex64* packed, float* weights) const;
  [[nodiscard]] NoiseLevels::Sums measure(Index pulse) const;

  /// Counts a valid pulse. `weights` may be null if there are none.
  void add(const float* weights, double energy, const NoiseLevels::Sums& levels);
  /// `scales` gets the weights of the period as a whole, and NaN for a gate without samples.
  void write(const Findings& findings, Field<float> scales, std::byte* input) const;

 private:
  std::shared_ptr<const CleanPeriod> period_;
  std::span<const Index> delays_;
  std::optional<OutlierLimits> outliers_;
  std::optional<NoiseLevels> levels_;  // Only with the first gate, as they are written with it.
  std::vector<Index> kept_;
  std::vector<double> usable_energy_;
  double energy_ = 0;
};

}  // namespace gpuproc
