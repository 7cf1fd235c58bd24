#include "ops/pulsed/periods/period_steps.hpp"

namespace gpuproc {

PulseFeed::Sizes PeriodSteps::sizes_for(const Periods& periods, Tiling tiling) {
  const Index pulses =
      std::min(tiling.depth, capped_product(periods.most_periods(tiling.rows), periods.length()));
  return {pulses, periods.most_samples(tiling.rows), periods.most_gates(tiling.rows),
          std::max<Index>(1, pulses / periods.length())};
}

PeriodSteps::PeriodSteps(const Periods& periods, CodeRecipe recipe, Index decimation, Tiling tiling,
                         const Device& device, Packing& input, Packing& resident)
    : periods_(periods),
      decimation_(std::min(decimation, periods.train().code_length)),
      depth_(sizes_for(periods, tiling).pulses),
      offsets_(input.add<Index>(periods.most_delays(tiling.rows))),
      feed_(periods, recipe, sizes_for(periods, tiling), device, input, resident) {}

std::shared_ptr<const GateSet> PeriodSteps::gate_set(Range gates) const {
  const PulseTrain& train = periods_.train();
  const auto delays = std::span(train.gates.delays).subspan(gates.begin, gates.size());
  GateSet set{gates, train.windows};
  if (periods_.walk().reach > 0) {
    const std::vector<Index> all = periods_.walk().delays_around(delays);
    set.windows = std::make_shared<GateWindows>(all, train.code_length);
    for (const Index delay : delays) {
      set.own_columns.push_back(
          set.windows->offsets()[std::ranges::lower_bound(all, delay) - all.begin()]);
    }
  } else if (gates.size() < periods_.gates()) {
    set.windows = std::make_shared<GateWindows>(delays, train.code_length);
  }
  return std::make_shared<GateSet>(std::move(set));
}

Step PeriodSteps::read(Range rows, Index index, std::byte* input, const FindingsOutput& findings) {
  const Index length = periods_.length();
  const Index count = periods_.gates();
  const Index next = index == 0 ? periods_.pulses(rows.begin / count).begin : last_read_.pulses.end;
  const Index period = next / length;
  const auto [gates, alike] = first_rows_alike(rows, period, count);
  const auto set =
      last_read_.gates && last_read_.gates->gates == gates ? last_read_.gates : gate_set(gates);

  const Range own = periods_.pulses(period);
  Range pulses{own.begin, periods_.pulses(period + std::min(alike, depth_ / length) - 1).end};
  if (depth_ < length) {
    // A gap is passed without reading it, but each period needs a step in which to end.
    const Index recorded = std::min(periods_.train().next_recorded(next), own.end - 1);
    pulses = piece({recorded, own.end}, depth_, 0);
  }
  std::ranges::copy(set->windows->offsets(), offsets_.in(input).begin());
  last_read_ = feed_.fetch(pulses, set, next == own.begin, input);
  // The count of steps shrinks as they skip the pulses in a gap of the recording.
  const Index left = periods_.pulses((rows.end - 1) / count).end - pulses.end;
  return {.input_bytes = last_read_.fetched.input_bytes,
          .steps_in_chunk = index + 1 + divide_up(left, depth_),
          .prepare = [this, step = last_read_, rows, findings](const StepMemory& memory,
                                                               Stream& stream) {
            StepQueue queue(memory, stream);
            prepare(step, rows, findings, queue);
          }};
}

void PeriodSteps::prepare(const FeedStep& step, Range rows, const FindingsOutput& findings,
                          StepQueue& queue) {
  const FedPulses& fed = feed_.prepare(step, queue);
  const GateSet& gates = *step.gates;
  const Range pulses = step.pulses;
  code_scales_ = fed.code_scales;
  batch_ = {.samples = fed.samples,
            .sample_stride = fed.samples.shape[2],
            .codes = fed.codes,
            .gate_offsets = offsets_.in(queue.memory().input),
            .pulses = pulses.size(),
            .gates = length_of(gates.windows->offsets()),
            .code_length = periods_.train().code_length,
            .decimation = decimation_,
            .gate_step = gates.windows->step(),
            .weights = fed.weights,
            .weight_stride = fed.weights.stride()};
  const PeriodPart earlier = step.begins ? PeriodPart() : parts_.back();
  parts_.clear();
  for (Index period = pulses.begin / periods_.length(); period * periods_.length() < pulses.end;
       ++period) {
    PeriodPart part{.period = period,
                    .gates = gates.gates,
                    .first_row = period * periods_.gates() + gates.gates.begin - rows.begin,
                    .first = earlier.valid == 0,
                    .last = periods_.pulses(period).end <= pulses.end,
                    .valid = earlier.valid,
                    .energy = earlier.energy};
    const Range own = shifted(intersect(periods_.pulses(period), pulses), -pulses.begin);
    Range kept;
    for (Index i = own.begin; i < own.end; ++i) {
      if (fed.energies[i] == 0) continue;
      ++part.valid;
      part.energy += fed.energies[i];
      kept = {kept.empty() ? i : kept.begin, i + 1};
    }
    part.batch = batch_.part(kept, {0, batch_.gates});
    part.first_pulse = kept.begin;
    if (periods_.has_gate_weights()) {
      part.gate_pulses = fed.totals.kept[length_of(parts_)];
      part.gate_scales = fed.totals.scales[length_of(parts_)];
    }
    parts_.push_back(part);
  }
  if (parts_.back().last) feed_.store_findings(findings, gates);
}

}  // namespace gpuproc
