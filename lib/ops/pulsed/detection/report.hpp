#pragma once

#include "ops/pulsed/detection/period_detector.hpp"
#include "ops/pulsed/detection/table.hpp"

namespace gpuproc::detect {

/// Turns fitted targets into rows of the table, in physical units.
class Reporter {
 public:
  /// It refers to `recording`.
  explicit Reporter(const Recording& recording);

  /// The strongest first.
  [[nodiscard]] std::vector<Detection> rows_of(const Period& period,
                                               std::vector<Target> targets) const;

 private:
  [[nodiscard]] Index delay_of(Index gate) const { return train_.gates.delays[gate]; }
  [[nodiscard]] Index nearest_gate(double delay) const;
  [[nodiscard]] Detection row_of(const Period& period, const Target& target) const;

  const Recording& recording_;
  const PulseTrain& train_;
  std::vector<Index> by_delay_;
};

}  // namespace gpuproc::detect
