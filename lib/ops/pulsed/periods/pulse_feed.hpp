#pragma once

#include "ops/pulsed/cleaning/findings.hpp"
#include "ops/pulsed/cleaning/gate_weights.hpp"
#include "ops/pulsed/periods/periods.hpp"

namespace gpuproc {

/// How each pulse's tx becomes the code that multiplies its echo, once it has its window.
struct CodeRecipe {
  bool conjugate = true;
  /// If so, a period's codes keep their relative sizes; otherwise each gets an energy of 1.
  bool coherent = false;
  /// If so, a code that all pulses share is given once, and not for each.
  bool may_share = false;
};

/// Some neighbouring gates, and the samples that a block has for them.
struct GateSet {
  Range gates;
  std::shared_ptr<const GateWindows> windows;
  /// Each gate's column in the block; empty if those are the windows' offsets.
  std::vector<Index> own_columns;

  [[nodiscard]] const std::vector<Index>& columns() const {
    return own_columns.empty() ? windows->offsets() : own_columns;
  }
};

/// The pulses that one step takes, with the box that was read for them.
struct FeedStep {
  Range pulses;
  std::shared_ptr<const GateSet> gates;
  bool begins;  ///< No earlier step has these gates of the pulses' periods.
  PulseStore::Fetched fetched;
};

/// A step's pulses on the device, ready for a transform. One that is not valid is all zeros.
struct FedPulses {
  View<const Complex64, 3> samples;  ///< (channel, pulse, sample)
  View<const Complex64, 2> codes;
  View<const float, 2> weights;  ///< The weights of the powers, (pulses, gates); null if all are 1.
  GateTotals totals;             ///< The totals of the step's periods so far, if there are weights.
  const double* code_scales = nullptr;  ///< What each code was multiplied by; 0 if it is not valid.
  std::vector<double> energies;       ///< On the host: of each finished code; 0 if it is not valid.
  std::vector<double> sent_energies;  ///< The codes' energies before they were scaled.
};

/// Reads, judges, cleans and weighs the pulses that one run transforms.
class PulseFeed {
 public:
  /// The most that a step has.
  struct Sizes {
    Index pulses;
    Index samples;
    Index gates;
    Index periods;
  };

  /// It refers to `periods`. What the computation itself reads into `input` is declared before.
  PulseFeed(const Periods& periods, CodeRecipe recipe, Sizes sizes, const Device& device,
            Packing& input, Packing& resident);
  PulseFeed(const PulseFeed&) = delete;
  PulseFeed& operator=(const PulseFeed&) = delete;
  ~PulseFeed() = default;

  /// Reads the step's box on the host. Only this member may run beside the others.
  [[nodiscard]] FeedStep fetch(Range pulses, std::shared_ptr<const GateSet> gates, bool begins,
                               std::byte* input) const;
  /// Steps are prepared in order. One without pulses changes nothing but the queue.
  const FedPulses& prepare(const FeedStep& step, StepQueue& queue);
  /// Once a step has ended its periods, queues what cleaning found in them.
  void store_findings(const FindingsOutput& output, const GateSet& gates);

 private:
  [[nodiscard]] PeriodRun periods_of(Range pulses) const;
  void begin_periods(const FeedStep& step);
  [[nodiscard]] std::vector<double> scales_for(const PulseBlock& block) const;

  const Periods& periods_;
  CodeRecipe recipe_;
  CleanReader reader_;
  std::optional<GateWeights> weights_;
  Field<double> scales_;
  Field<float, 2> staged_levels_;
  Field<Complex64, 2> codes_;

  NoiseLevels levels_;
  // The energy of all codes of a coherent period that takes several steps.
  double period_energy_ = 0;
  FedPulses fed_;
};

}  // namespace gpuproc
