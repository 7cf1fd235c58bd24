#pragma once

#include <span>

#include "kernels/pulsed/batch.hpp"
#include "ops/pulsed/cleaning/gate_tally.hpp"
#include "ops/pulsed/feed/periods.hpp"

namespace gpuproc {

/// How each pulse's tx becomes the code that multiplies its echo.
struct CodeRecipe {
  bool conjugate = true;
  Index decimation = 1;
  std::vector<float> window;  ///< Empty for none.
  /// If so, a period's codes keep their relative sizes; otherwise each gets an energy of 1.
  bool coherent = false;
  /// If so, PeriodPart::first_blocks places the pulses end to end, and not at their times.
  bool without_pauses = false;
};

/// What one step holds of one period.
struct PeriodPart {
  Index period = 0;
  Range gates;
  Index first_row = 0;  ///< Of those gates, in the chunk.
  Index pulses = 0;     ///< In batch(); invalid pulses between valid ones are there as zeros.
  bool first = false;   ///< No earlier step had a valid pulse of this period.
  bool last = false;    ///< The period ends in this step.
  Index valid = 0;      ///< The valid pulses of the period so far,
  double energy = 0;    ///< and the energy of their codes.

  Field<Complex64> samples;
  Field<Complex64> codes;
  Index delays = 0;  ///< In batch(): the gates, or with a Walk, all the delays around them.
  Field<Index> gate_offsets;
  Field<Index> gate_rows;     ///< With a Walk, which of those delays is each gate's own.
  Field<Index> first_blocks;  ///< When each pulse starts in its period, in decimated samples.
  Index sample_stride = 0;
  Index code_length = 0;
  Index decimation = 1;
  Index gate_step = 0;

  /// If not 0, the train has_gate_weights(), and so are `weights` set, and once the period ends,
  /// `gate_scales` and Findings::kept. See GateTally.
  Index weight_stride = 0;
  Field<float> weights;  ///< Of powers: (pulses, weight_stride), starting with one for each gate.
  Field<float> gate_scales;
  Findings findings;

  [[nodiscard]] PulseBatch batch(const std::byte* input) const;
};

struct FedStep {
  std::vector<PeriodPart> parts;
  Index input_bytes = 0;
  Index steps_in_chunk = 1;  ///< It shrinks as steps skip the pulses in a gap of the recording.
};

/// Reads, checks and prepares the pulses of one run's steps, in order.
class PulseFeed {
 public:
  /// `before` is what the computation itself keeps at the start of each input buffer.
  PulseFeed(const Periods& periods, const CodeRecipe& recipe, Index depth, Packing before,
            ThreadPool& pool)
      : periods_(periods), recipe_(recipe), depth_(depth), before_(before), pool_(pool) {}

  [[nodiscard]] static Index input_bytes(const Periods& periods, Tiling tiling, Packing before);
  /// Leaves room in a plan for what cleaning holds on the host.
  static void reserve_for_cleaning(const Periods& periods, Tiling tiling, Packing& resident);

  [[nodiscard]] FedStep read(Range rows, Index step, std::byte* input);

 private:
  /// One pulse of the step, and its place in the input buffer.
  struct Pulse {
    Index number;
    const GateWindows* windows;
    Complex64* samples;
    Complex64* code;
    GateTally* gates;   ///< Null if the train is not cleaned.
    float* weights;     ///< Null if it has none.
    double energy = 0;  ///< Zero if it is invalid.
    double scale = 0;
    NoiseLevels::Sums levels;
  };
  enum class Verdict : char { unknown, received, lost };

  /// One for each part, or none if the train is not cleaned.
  [[nodiscard]] std::vector<std::shared_ptr<GateTally>> tallies_for(
      const std::vector<PeriodPart>& parts, bool begins_chunk);
  void load(Pulse& pulse);
  void clean(Pulse& pulse) const;
  void prepare(const Pulse& pulse) const;
  [[nodiscard]] bool received_at_all_gates(Index pulse);
  void remember_verdicts_of(Index period);
  [[nodiscard]] double tx_energy_after(const Pulse& last) const;
  /// Counts and scales a part's pulses; returns those from its first valid one to its last.
  Range tally(std::span<Pulse> pulses, PeriodPart& part);

  const Periods& periods_;
  const CodeRecipe& recipe_;
  Index depth_;
  Packing before_;
  ThreadPool& pool_;
  Index next_pulse_ = 0;

  // Of the period that is being read.
  Index valid_ = 0;
  double energy_ = 0;
  double coherent_scale_ = 0;
  std::shared_ptr<GateTally> tally_;

  // Of the period that is split among chunks, so that each need not read all its gates.
  Range judged_;
  std::vector<Verdict> verdicts_;
};

}  // namespace gpuproc
