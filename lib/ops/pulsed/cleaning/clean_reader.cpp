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

void sum_valid_pulses(const PulseReader& reader, Range pulses, const Stretches& delays,
                      const std::function<BlockSums(Range, const Stretches&)>& sum_part,
                      const std::function<void(Index, const SampleSums&)>& visit) {
  std::vector<SampleSums> totals;
  std::vector<double> energies;
  reader.for_each_part(
      pulses, delays,
      [&](Range batch, const Stretches& part) {
        View<const SampleSums> sums;
        std::tie(sums, energies) = sum_part(batch, part);
        totals.resize(batch.size());
        for (Index i = 0; i < batch.size(); ++i) totals[i].add(sums[i]);
      },
      [&](Range batch) {
        for (Index i = 0; i < batch.size(); ++i) {
          if (energies[i] > 0) visit(batch.begin + i, totals[i]);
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
  staged_offsets_ = input.add<Offsets>(periods);
  offsets_ = resident.add<Offsets>(periods);
  if (!options.clutter) return;

  // Two delays share a sample only within a code's length, or through two pulses.
  const Index delays = options.clutter->size();
  const bool alone = !train.places.is_stream || train.places.spacing - train.code_length >= delays;
  band_width_ = static_cast<int>(alone ? std::min(delays, train.code_length) : delays);
  const Index values = BandSystem::values_for(delays, band_width_);
  const Index together =
      std::clamp<Index>(64 * kMiB / (values * Index{sizeof(Complex128)}), 1, periods);
  fitted_ = fitted_delays(train, *options.clutter);
  const Index width = std::min(fitted_.size(), raw_.most_samples() / sizes.pulses);
  fitted_signals_ =
      resident.add<double>(sizes.pulses, Index{kFittedSignals}, 2, Planar::length_for(width));
  clutter_terms_ = resident.add<Complex128>(sizes.pulses, Index{kFittedSignals}, delays);
  clutter_systems_ = resident.add<Complex128>(together, values);
  amplitudes_ = resident.add<double>(periods, 2, Planar::length_for(delays));
}

bool CleanReader::measure(PeriodRun periods) {
  if (periods.pulses == periods_.pulses) return false;
  periods_ = periods;
  if (options_.measures_periods()) raw_.hold(periods.pulses);
  if (options_.remove_dc) {
    measure_offsets();
  } else if (options_.clutter) {
    queue().clear(resident(offsets_));
  }
  if (options_.clutter) fit_clutter();
  return true;
}

void CleanReader::measure_offsets() {
  const PulseTrain& train = raw_.train();
  const Range measured = options_.offset_delays(train);
  std::vector<SampleSums> samples(periods_.count());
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
    return BlockSums(
        raw_.sum_samples({.block = block.channel(), .only_own = true, .delays = measured}),
        std::move(block.energies));
  };
  // With the gates among its delays, the block that is summed also judges its pulses.
  const Stretches delays = joined(train.windows->stretches(), {measured});
  for (const Range pulses : pulses_for_offsets(train, periods_, options_.dc_pulses)) {
    sum_valid_pulses(raw_, pulses, delays, sum_block, [&](Index pulse, const SampleSums& sums) {
      const Index period = periods_.period_of(pulse);
      samples[period].add(sums);
      if (train.echo_holds_tx) codes[period].add(of_each_code[pulse - first]);
    });
  }

  std::vector<Offsets> offsets(periods_.count());
  codes_have_offsets_ = false;
  for (Index period = 0; period < periods_.count(); ++period) {
    const Complex128 mean = samples[period].sum * (1 / std::max(samples[period].count, 1.0));
    offsets[period].echo = narrowed(mean);
    // The channel's gain multiplies only the echo.
    const Complex128 gain = widened(train.gain);
    const Complex128 recorded = mean * conj(gain) * (1 / power(gain));
    if (!has_offset(codes[period], recorded)) continue;
    offsets[period].tx = narrowed(recorded);
    codes_have_offsets_ = true;
  }
  const View<Offsets> staged = queue().upload_all(staged_offsets_, offsets);
  queue().stream().copy(resident(offsets_), staged, staged.bytes());
}

void CleanReader::fit_clutter() {
  const Range all{0, periods_.count()};
  const Index together = clutter_systems_.shape[0];
  queue().clear(resident(amplitudes_));
  for (Index i = 0; i < divide_up(all.size(), together); ++i) {
    const Range some = piece(all, together, i);
    const ClutterSystems systems{resident(clutter_systems_).part({0, some.size()}), some.begin,
                                 static_cast<int>(options_.clutter->size()), band_width_};
    queue().clear(systems.values);
    raw_.for_each_part({periods_.pulses_of(some.begin).begin, periods_.pulses_of(some.end - 1).end},
                       {fitted_}, [&](Range pulses, const Stretches& delays) {
                         add_to_fit(raw_.read(pulses, delays), systems);
                       });
    launch(queue().stream(), SolveClutterKernel{systems, resident(amplitudes_)});
  }
}

void CleanReader::add_to_fit(const PulseBlock& block, const ClutterSystems& systems) {
  Stream& stream = queue().stream();
  subtract_offsets(block);
  const Index length = Planar::length_for(block.samples.shape[2]);
  const View<double, 4> signals =
      resident(fitted_signals_.shaped(block.pulses.size(), Index{kFittedSignals}, 2, length));
  queue().clear(signals);
  launch(stream, WriteSignalsKernel{clutter_model(block), raw_.upload_energies(block), signals});
  const View<Complex128, 3> terms = resident(clutter_terms_).part({0, block.pulses.size()});
  launch(stream, CorrelateClutterKernel{clutter_model(block), signals, terms});
  launch(stream, AddClutterKernel{clutter_model(block), terms, find_runs(block), systems});
}

ClutterModel CleanReader::clutter_model(const PulseBlock& block) const {
  return {block.channel(), block.codes, *options_.clutter, periods_, resident(offsets_)};
}

void CleanReader::subtract_offsets(const PulseBlock& block) const {
  if (!options_.remove_dc) return;
  launch(queue().stream(), SubtractOffsetKernel{block.channel(), periods_, resident(offsets_)});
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
  if (options_.clutter) {
    launch(queue().stream(), SubtractClutterKernel{clutter_model(block), resident(amplitudes_)});
  }
  subtract_code_offsets(block);
  return block;
}

PulseBlock CleanReader::read_codes(Range pulses) {
  PulseBlock block = raw_.read_codes(pulses);
  subtract_code_offsets(block);
  return block;
}

UsableRuns CleanReader::find_runs(const PulseBlock& block) {
  const View<Complex64, 2> samples = block.channel().values;
  const UsableRuns runs{resident(edges_.shaped(samples.shape[0], samples.shape[1] + 1)),
                        resident(edge_counts_)};
  launch(queue().stream(), FindRunsKernel{samples, runs});
  return runs;
}

}  // namespace gpuproc
