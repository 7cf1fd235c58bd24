#include "ops/pulsed/periods/pulse_feed.hpp"

#include <cmath>
#include <numeric>

#include "kernels/reader/finish.hpp"
#include "ops/launch.hpp"

namespace gpuproc {

PulseFeed::PulseFeed(const Periods& periods, CodeRecipe recipe, Sizes sizes, const Device& device,
                     Packing& input, Packing& resident)
    : periods_(periods),
      recipe_(recipe),
      reader_(periods.reading(), periods.cleaning(),
              {sizes.pulses, sizes.samples,
               periods.cleaning().passes_over(periods.length()) ? periods.length() : 0},
              sizes.periods, device, input, resident),
      scales_(input.add<double>(sizes.pulses)),
      staged_levels_(input.add<float>(periods.cleaning().noise_window ? 2 : 0, sizes.periods)),
      codes_(resident.add<Complex64>(
          recipe.may_share && periods.train().has_one_code ? 1 : sizes.pulses,
          periods.train().code_length)) {
  if (!periods.has_gate_weights()) return;
  weights_.emplace(reader_, Outliers::Sizes{sizes.gates, sizes.periods, periods.length()}, input,
                   resident);
}

PeriodRun PulseFeed::periods_of(Range pulses) const {
  const Index length = periods_.length();
  return {{periods_.pulses(pulses.begin / length).begin,
           periods_.pulses((pulses.end - 1) / length).end},
          length};
}

FeedStep PulseFeed::fetch(Range pulses, std::shared_ptr<const GateSet> gates, bool begins,
                          std::byte* input) const {
  const bool surveyed = !pulses.empty() && periods_of(pulses).pulses == pulses;
  PulseStore::Fetched fetched =
      reader_.raw().fetch(pulses, gates->windows->stretches(), surveyed, input);
  return {pulses, std::move(gates), begins, std::move(fetched)};
}

void PulseFeed::begin_periods(const FeedStep& step) {
  const PeriodRun periods = periods_of(step.pulses);
  reader_.measure(periods);
  if (step.gates->gates.begin == 0) levels_ = measure_noise_levels(reader_);
  if (weights_) weights_->begin(*step.gates->windows);
  period_energy_ = 0;
  if (!recipe_.coherent || periods.pulses == step.pulses) return;
  PulseReader& raw = reader_.raw();
  raw.for_each_batch(periods.pulses, raw.most_pulses(), [&](Range batch) {
    for (const double energy : reader_.read_codes(batch).energies) period_energy_ += energy;
  });
}

/// Codes near an energy of 1 keep the powers within single precision, whatever tx's unit. Coherent
/// codes go by their whole period, since its first code may be far weaker than the rest.
std::vector<double> PulseFeed::scales_for(const PulseBlock& block) const {
  std::vector<double> scales = block.energies;
  const Index together = recipe_.coherent ? periods_.length() : 1;
  for (Index i = 0; i < divide_up(length_of(scales), together); ++i) {
    const Range rows = piece({0, length_of(scales)}, together, i);
    const std::span some(scales.begin() + rows.begin, rows.size());
    const double energy =
        period_energy_ > 0 ? period_energy_ : std::accumulate(some.begin(), some.end(), 0.0);
    for (double& scale : some) scale = scale > 0 ? 1 / std::sqrt(energy) : 0;
  }
  return scales;
}

const FedPulses& PulseFeed::prepare(const FeedStep& step, StepQueue& queue) {
  reader_.raw().begin(step.fetched, queue);
  fed_.energies.clear();
  fed_.sent_energies.clear();
  if (step.pulses.empty()) return fed_;
  if (step.begins) begin_periods(step);
  const Stretches& only = periods_.reading().only_samples;
  const PulseBlock block = reader_.read(step.pulses, step.gates->windows->stretches(),
                                        {.rx_windows = only.empty() ? nullptr : &only});
  if (weights_) {
    fed_.weights = weights_->weigh(block, step.gates->columns(), recipe_.coherent);
    fed_.totals = weights_->totals();
  }

  const std::vector<double> scales = scales_for(block);
  const Index valid = std::ranges::find_if(scales, [](double x) { return x > 0; }) - scales.begin();
  const View<Complex64, 2> codes =
      codes_.in(queue.memory().resident).part({0, std::min(codes_.shape[0], step.pulses.size())});
  fed_.code_scales = queue.upload_all(scales_, scales);
  FinishKernel kernel{.block = block.channel(),
                      .codes = block.codes,
                      .window = block.code_window,
                      .scales = fed_.code_scales,
                      .conjugate = recipe_.conjugate,
                      .has_missing = periods_.train().has_unusable() || periods_.walk().reach > 0,
                      .finished_codes = codes,
                      .first_valid = valid % step.pulses.size()};
  // Samples need finishing only where some are not usable.
  const bool changes_samples = kernel.has_missing || std::ranges::count(scales, 0.0) > 0;
  for (Index channel = 0; channel < (changes_samples ? block.samples.shape[0] : 1); ++channel) {
    kernel.block = block.channel(channel);
    launch(queue.stream(), kernel);
  }
  fed_.samples = block.samples;
  fed_.codes = codes;
  fed_.sent_energies = block.energies;
  for (Index i = 0; i < step.pulses.size(); ++i) {
    fed_.energies.push_back(block.energies[i] * scales[i] * scales[i]);
  }
  return fed_;
}

void PulseFeed::store_findings(const FindingsOutput& output, const GateSet& gates) {
  const Index first_period = reader_.periods().pulses.begin / periods_.length();
  output.store_kept(fed_.totals.kept, first_period, gates.gates.begin, reader_.queue());
  if (gates.gates.begin == 0) {
    output.store_levels(levels_, first_period, staged_levels_, reader_.queue());
  }
}

}  // namespace gpuproc
