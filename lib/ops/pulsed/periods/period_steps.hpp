#pragma once

#include "kernels/pulsed/batch.hpp"
#include "ops/pulsed/periods/pulse_feed.hpp"

namespace gpuproc {

/// What one step holds of one period.
struct PeriodPart {
  Index period = 0;
  Range gates;
  Index first_row = 0;  ///< The row of the first of `gates` in the chunk.
  /// The period's pulses in the step, from the first valid one to the last; the invalid ones
  /// between them are zeros. The batch is that of the first channel. With a Walk, its gates are all
  /// the delays around these gates.
  PulseBatch batch{};
  Index first_pulse = 0;  ///< The index of the batch's first pulse among the step's pulses.
  bool first = false;     ///< No earlier step had a valid pulse of this period.
  bool last = false;      ///< The period ends in this step.
  Index valid = 0;        ///< The valid pulses of the period so far.
  double energy = 0;      ///< The energy of their codes.
  // These are null unless the gates have weights. See GateTotals.
  const Index* gate_pulses = nullptr;
  const float* gate_scales = nullptr;
};

/// The steps of one run whose rows are the gates of periods. A step has one set of gates, and
/// either whole periods or a part of one.
class PeriodSteps {
 public:
  /// It refers to `periods`. What the computation itself reads into `input` is declared before.
  PeriodSteps(const Periods& periods, CodeRecipe recipe, Index decimation, Tiling tiling,
              const Device& device, Packing& input, Packing& resident);

  /// The most that a step has.
  [[nodiscard]] static PulseFeed::Sizes sizes_for(const Periods& periods, Tiling tiling);

  /// Chooses and reads the next step of the chunk `rows`. The step prepares its pulses, and stores
  /// the `findings` of the periods that it ends; the caller adds what it computes. This object must
  /// outlive it.
  [[nodiscard]] Step read(Range rows, Index index, std::byte* input,
                          const FindingsOutput& findings);
  /// The pulses and the gates of the step that was read last.
  [[nodiscard]] const FeedStep& last_read() const { return last_read_; }
  /// These three describe the step that was prepared last. The batch has all that step's pulses.
  [[nodiscard]] const std::vector<PeriodPart>& parts() const { return parts_; }
  [[nodiscard]] const PulseBatch& batch() const { return batch_; }
  [[nodiscard]] const double* code_scales() const { return code_scales_; }

 private:
  [[nodiscard]] std::shared_ptr<const GateSet> gate_set(Range gates) const;
  void prepare(const FeedStep& step, Range rows, const FindingsOutput& findings, StepQueue& queue);

  const Periods& periods_;
  Index decimation_;
  Index depth_;
  Field<Index> offsets_;
  PulseFeed feed_;

  FeedStep last_read_{};
  std::vector<PeriodPart> parts_;
  PulseBatch batch_{};
  const double* code_scales_ = nullptr;
};

}  // namespace gpuproc
