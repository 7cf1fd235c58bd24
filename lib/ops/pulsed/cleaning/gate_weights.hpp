#pragma once

#include "ops/pulsed/cleaning/outliers.hpp"

namespace gpuproc {

/// What each pulse counts for in each gate, and the totals of its period.
class GateWeights {
 public:
  /// It refers to `reader`. The sizes' windows are gates.
  GateWeights(CleanReader& reader, Outliers::Sizes sizes, Packing& input, Packing& resident);

  /// Starts the totals of the reader's periods anew. With --outliers, `windows` are the gates'.
  void begin(const GateWindows& windows);
  /// Weighs the block's pulses in the gates that begin at `columns`, and adds them to the totals.
  /// If `by_energy`, they count by the energies of their codes, and otherwise all alike.
  [[nodiscard]] View<const float, 2> weigh(const PulseBlock& block, std::span<const Index> columns,
                                           bool by_energy);
  /// The totals of all pulses that were weighed since begin().
  [[nodiscard]] const GateTotals& totals() const { return totals_; }

 private:
  CleanReader& reader_;
  std::vector<Outliers> outliers_;  // An outlier in any channel is left out of all.
  Field<Index> columns_;
  Field<double, 2> code_energy_before_;
  Field<float, 2> weights_;
  Field<Index, 2> kept_;
  Field<double, 2> energy_;
  Field<double, 2> usable_energy_;
  Field<float, 2> scales_;

  bool restarts_ = true;
  GateTotals totals_;
};

}  // namespace gpuproc
