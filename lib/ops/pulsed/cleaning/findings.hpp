#pragma once

#include "core/packing.hpp"
#include "ops/pass.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"

namespace gpuproc {

/// What cleaning found in a period, in the input buffer of the step in which the period ends.
struct Findings {
  Field<Index> kept;    ///< For each gate, the pulses that count in it.
  Field<float> levels;  ///< The noise power and the system temperature.
};

/// The datasets that cleaning adds to an output, and their way there through one chunk's buffer.
/// Nothing is added or done for a train that is not cleaned.
class FindingsOutput {
 public:
  /// Appends them to a layout that has the axes "time" and "range".
  static void describe(const PulseTrain& train, Index rows_per_period, Layout& layout);

  /// For the chunk `rows`, in which a period has one row, or one for each gate.
  FindingsOutput(const PulseTrain& train, Index rows_per_period, Range rows, Packing& output);

  /// Queues the copies for the `gates` of `period` that the chunk has.
  void store(const Findings& findings, Index period, Range gates, const StepMemory& memory,
             Stream& stream) const;
  /// `results` has one block for each dataset before these.
  void append_to(std::vector<FinishedBlock>& results) const;

 private:
  Index gates_;
  Index gates_per_row_;
  Range rows_;
  Range periods_;  // Those whose first row is in the chunk.
  std::optional<Field<Index>> kept_;
  std::vector<Field<float>> levels_;
};

/// A pass after the rows: warns of periods whose system temperature could not be found.
[[nodiscard]] Attributes check_calibration(PassContext& job);

}  // namespace gpuproc
