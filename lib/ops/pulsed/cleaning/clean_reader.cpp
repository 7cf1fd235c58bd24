#include "ops/pulsed/cleaning/clean_reader.hpp"

#include "ops/launch.hpp"

namespace gpuproc {
namespace {

/// A code that went through the echo's converter has its offset too. That is so if taking the
/// offset away plainly lowers the codes' energy.
bool has_offset(const SampleSums& codes, Complex128 offset) {
  const double saved = 2 * (codes.sum * conj(offset)).re - codes.count * power(offset);
  return saved > 0.01 * codes.energy;
}

/// The pulses whose mean is the offset: all, or at most about `most` of each period in a few runs.
Stretches pulses_for_offsets(const PulseTrain& train, PeriodRun periods,
                             std::optional<Index> most) {
  constexpr Index kRuns = 16;
  if (!most || *most >= periods.length) return {periods.pulses};
  const Index count = std::min(kRuns, *most);
  std::vector<Range> runs;
  for (Index period = 0; period < periods.count(); ++period) {
    const Range own = periods.pulses_of(period);
    for (Index i = 0; i < count; ++i) {
      const Range part = share(own, count, i);
      const Index first = train.next_recorded(part.begin);
      const Range run = intersect(part, shifted({0, divide_up(*most, count)}, first));
      if (!run.empty()) runs.push_back(run);
    }
  }
  return merged(std::move(runs));
}

}  // namespace

BlockSums::BlockSums(PulseReader& reader, PulseBlock& block, SumSamplesKernel kernel)
    : energies(std::move(block.energies)) {
  for (Index channel = 0; channel < block.samples.shape[0]; ++channel) {
    kernel.block = block.channel(channel);
    std::ranges::copy(reader.sum_samples(kernel), std::back_inserter(sums));
  }
}

void sum_valid_pulses(const PulseReader& reader, Range pulses, const Stretches& delays,
                      const std::function<BlockSums(Range, const Stretches&)>& sum_part,
                      const std::function<void(Index, Index, const SampleSums&)>& visit) {
  std::vector<SampleSums> totals;
  std::vector<double> energies;
  reader.for_each_part(
      pulses, delays,
      [&](Range batch, const Stretches& part) {
        BlockSums some = sum_part(batch, part);
        energies = std::move(some.energies);
        totals.resize(some.sums.size());
        for (std::size_t i = 0; i < totals.size(); ++i) totals[i].add(some.sums[i]);
      },
      [&](Range batch) {
        for (Index i = 0; i < batch.size(); ++i) {
          for (Index at = i; energies[i] > 0 && at < length_of(totals); at += batch.size())
            visit(batch.begin + i, at / batch.size(), totals[at]);
        }
        totals.clear();
      });
}

CleanReader::CleanReader(const Reading& reading, const CleaningOptions& options,
                         PulseReader::Sizes sizes, Index periods, const Device& device,
                         Packing& input, Packing& resident)
    : raw_(reading, sizes, device, input, resident), options_(options) {
  const PulseTrain& train = reading.train;
  if (train.has_unusable() || options.outliers || options.clutter) {
    edges_ = resident.add<Index>(raw_.most_samples() + sizes.pulses);
    edge_counts_ = resident.add<Index>(sizes.pulses);
  }
  if (!options.remove_dc && !options.clutter) return;
  const Index held = std::max<Index>(periods, 1) * train.channel_count();
  staged_offsets_ = input.add<Offsets>(held);
  offsets_ = resident.add<Offsets>(held);
  if (!options.clutter) return;
  clutter_.emplace(raw_, *options.clutter, periods, device, input, resident);
  staged_amplitudes_ = input.add<Complex128>(held * options.clutter->size());
}

bool CleanReader::measure(PeriodRun periods) {
  if (periods.pulses == periods_.pulses) return false;
  periods_ = periods;
  if (clutter_) clutter_->begin(periods, offsets());
  if (recall_background()) return true;
  if (options_.measures_periods()) raw_.hold(periods.pulses);
  if (!options_.remove_dc && !clutter_) return true;
  const std::vector<Offsets> measured =
      options_.remove_dc ? measure_offsets() : std::vector<Offsets>(offsets().size());
  use_offsets(measured);
  if (clutter_) {
    clutter_->fit(
        [this](Range pulses, const Stretches& delays) {
          PulseBlock block = raw_.read(pulses, delays);
          subtract_offsets(block);
          return block;
        },
        [this](const PulseBlock& block, Index channel) { return find_runs(block, channel); });
  }
  if (options_.backgrounds) keep_backgrounds(measured);
  return true;
}

void CleanReader::use_offsets(std::span<const Offsets> offsets) {
  codes_have_offsets_ = std::ranges::any_of(offsets, [](Offsets one) { return !is_zero(one.tx); });
  const View<Offsets> staged = queue().upload_all(staged_offsets_, offsets);
  queue().stream().copy(resident(offsets_), staged, staged.bytes());
}

bool CleanReader::recall_background() {
  if (!options_.backgrounds || periods_.count() > 1) return false;
  const std::optional<Background> known = options_.backgrounds->find(periods_.pulses.begin);
  if (!known) return false;
  use_offsets(known->offsets);
  if (!clutter_) return true;
  const View<Complex128> staged = queue().upload_all(staged_amplitudes_, known->clutter);
  queue().stream().copy(clutter_->amplitudes(), staged, staged.bytes());
  return true;
}

void CleanReader::keep_backgrounds(const std::vector<Offsets>& offsets) {
  View<Complex128, 3> amplitudes;
  if (clutter_) {
    amplitudes = clutter_->amplitudes();
    const Field<Complex128> staged = staged_amplitudes_.shaped(amplitudes.size());
    queue().stream().copy(staged.in(queue().memory().input), amplitudes, amplitudes.bytes());
    amplitudes.data = queue().download(staged);
  }
  for (Index i = 0; i < periods_.count(); ++i) {
    Background background;
    for (Index channel = 0; channel < raw_.train().channel_count(); ++channel) {
      background.offsets.push_back(offsets[channel * periods_.count() + i]);
      std::ranges::copy(amplitudes[channel][i], std::back_inserter(background.clutter));
    }
    options_.backgrounds->keep(periods_.pulses_of(i).begin, std::move(background));
  }
}

std::vector<Offsets> CleanReader::measure_offsets() {
  const PulseTrain& train = raw_.train();
  const Range measured = options_.offset_delays(train);
  std::vector<SampleSums> samples(offsets().size());
  std::vector<SampleSums> codes(periods_.count());
  std::vector<SampleSums> of_each_code;
  Index first = 0;
  const auto sum_block = [&](Range pulses, const Stretches& part) {
    PulseBlock block = raw_.read(pulses, part);
    if (train.echo_holds_tx) {
      const View<const SampleSums> sums = raw_.sum_codes(block, nullptr);
      of_each_code.assign(sums.begin(), sums.end());
      first = pulses.begin;
    }
    return BlockSums(raw_, block, {.only_own = true, .delays = measured});
  };
  // With the gates among its delays, the block that is summed also judges its pulses.
  const Stretches delays = joined(train.windows->stretches(), {measured});
  for (const Range pulses : pulses_for_offsets(train, periods_, options_.dc_pulses)) {
    sum_valid_pulses(raw_, pulses, delays, sum_block,
                     [&](Index pulse, Index channel, const SampleSums& sums) {
                       const Index period = periods_.period_of(pulse);
                       samples[channel * periods_.count() + period].add(sums);
                       if (train.echo_holds_tx && channel == 0)
                         codes[period].add(of_each_code[pulse - first]);
                     });
  }

  std::vector<Offsets> found(samples.size());
  // The code is the first channel's, whose gain multiplies only the echo.
  const Complex128 gain = widened(train.channels.front().terms.front().weight);
  for (Index i = 0; i < length_of(found); ++i) {
    const Complex128 mean = samples[i].sum * (1 / std::max(samples[i].count, 1.0));
    const Complex128 recorded = mean * conj(gain) * (1 / power(gain));
    found[i] = {narrowed(mean), found[i % periods_.count()].tx};
    if (i < periods_.count() && has_offset(codes[i], recorded)) found[i].tx = narrowed(recorded);
  }
  return found;
}

void CleanReader::subtract_offsets(const PulseBlock& block) const {
  for (Index i = 0; options_.remove_dc && i < block.samples.shape[0]; ++i)
    launch(queue().stream(), SubtractOffsetKernel{block.channel(i), periods_, offsets()[i]});
}

void CleanReader::subtract_code_offsets(PulseBlock& block) {
  if (!codes_have_offsets_ || block.codes.senders.empty()) return;
  launch(queue().stream(), SubtractCodeOffsetKernel{block.codes, periods_, resident(offsets_)});
  raw_.remeasure_codes(block);
}

PulseBlock CleanReader::read(Range pulses, const Stretches& delays, BlockOptions options) {
  options.with_codes = options.with_codes || options_.clutter;
  PulseBlock block = raw_.read(pulses, delays, options);
  subtract_offsets(block);
  if (clutter_) clutter_->subtract(block, hull_of(delays));
  subtract_code_offsets(block);
  return block;
}

PulseBlock CleanReader::read_codes(Range pulses) {
  PulseBlock block = raw_.read_codes(pulses);
  subtract_code_offsets(block);
  return block;
}

UsableRuns CleanReader::find_runs(const PulseBlock& block, Index channel) {
  const View<Complex64, 2> samples = block.channel(channel).values;
  const UsableRuns runs{resident(edges_.shaped(samples.shape[0], samples.shape[1] + 1)),
                        resident(edge_counts_)};
  launch(queue().stream(), FindRunsKernel{samples, runs});
  return runs;
}

}  // namespace gpuproc
