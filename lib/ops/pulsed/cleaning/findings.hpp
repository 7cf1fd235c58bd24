#pragma once

#include "ops/pulsed/cleaning/noise_levels.hpp"
#include "pipeline/output_packing.hpp"

namespace gpuproc {

/// The datasets that cleaning adds to an output, in one chunk's buffer. Nothing is added or done
/// for options that find nothing.
class FindingsOutput {
 public:
  /// Appends them to a layout that has the axes "time" and "range".
  static void describe(const CleaningOptions& options, Index rows_per_period, Layout& layout);

  /// For the chunk `rows`, in which a period has one row, or one for each of its `gates`.
  FindingsOutput(const CleaningOptions& options, Index gates, Index rows_per_period, Range rows,
                 OutputPacking& output);

  /// Queues the copy of the pulses that count in each gate, from `first_gate` of `first_period` on.
  void store_kept(View<const Index, 2> kept, Index first_period, Index first_gate,
                  const StepQueue& queue) const;
  /// Queues the copy of the levels of periods from `first_period` on, whose first rows the chunk
  /// has. They pass through `staged`, a field of the input with room for two rows of them.
  void store_levels(const NoiseLevels& levels, Index first_period, Field<float, 2> staged,
                    StepQueue& queue) const;

 private:
  Index gates_;
  Index first_gate_;    // The chunk's first gate, counted through all periods.
  Index first_period_;  // Whose first row is in the chunk.
  std::optional<Field<Index, 2>> kept_;
  std::vector<Field<float>> levels_;
};

}  // namespace gpuproc
