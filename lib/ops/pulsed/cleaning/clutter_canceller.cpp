#include "ops/pulsed/cleaning/clutter_canceller.hpp"

#include "kernels/cleaning/clutter_subtraction.hpp"
#include "ops/launch.hpp"
#include "ops/pulsed/cleaning/cleaning_options.hpp"

namespace gpuproc {
namespace {

/// Two delays share a sample only within a code's length, or through two pulses.
int band_width_of(const PulseTrain& train, Index delays) {
  const bool alone = !train.places.is_stream || train.places.spacing - train.code_length >= delays;
  return static_cast<int>(alone ? std::min(delays, train.code_length) : delays);
}

/// The length whose segments take the least time for so many consecutive `samples`.
Index fft_length_for(Index delays, Index samples) {
  constexpr Index kLongest = 4 * CleaningOptions::kMostClutterDelays;
  const auto cost = [&](Index length) {
    constexpr Index kCostOfSegment = 512;
    return capped_product(divide_up(samples, length - delays + 1),
                          length * DoubleFft::passes_for(length) + kCostOfSegment);
  };
  Index best = kLongest;
  for (Index length = kLongest / 4; length >= std::max<Index>(delays, 16); length /= 4)
    best = cost(length) <= cost(best) ? length : best;
  return best;
}

}  // namespace

ClutterCanceller::ClutterCanceller(PulseReader& reader, Range delays, Index periods,
                                   const Device& device, Packing& input, Packing& resident)
    : reader_(reader),
      delays_(delays),
      fitted_(fitted_delays(reader.train(), delays)),
      solver_(delays.size(), band_width_of(reader.train(), delays.size()), periods, input,
              resident),
      // A team's reductions take some shared memory too.
      shared_limit_(std::max<Index>(0, device.shared_memory_per_block() - kKiB)) {
  // A GPU transforms on the chip, where a length that suits one pulse leaves room for more teams.
  const bool suits_period = device.shares_host_memory() &&
                            ClutterSegments::joins_rows(reader.train().places, fitted_.size());
  const Index length = fft_length_for(
      delays.size(),
      suits_period ? reader.most_samples() / std::max<Index>(periods, 1) : fitted_.size());
  // A team is worth its buffers only if it has a few segments to transform.
  const Index teams =
      std::clamp<Index>(reader.most_samples() / (4 * length), 1,
                        Index{device.shares_host_memory() ? 1 : 3} * device.processors());
  twiddles_ = resident.add<double>(DoubleFft::passes_for(length) - 1, 2, length / 4);
  scratch_ = resident.add<double>(teams, ClutterSegments::kBuffers, 2, length + Planar::kPadding);
  terms_ = resident.add<Complex128>(std::max(teams, solver_.most_periods()) * kFittedSignals *
                                    delays.size());
  amplitudes_ = resident.add<Complex128>(reader.train().channel_count(),
                                         std::max<Index>(periods, 1), delays.size());
}

void ClutterCanceller::begin(PeriodRun periods, View<const Offsets, 2> offsets) {
  periods_ = periods;
  if (std::exchange(offsets_, offsets).data != nullptr) return;
  launch(reader_.queue().stream(), WriteTwiddlesKernel{{resident(twiddles_)}});
}

void ClutterCanceller::fit(const Read& read, const FindRuns& find_runs) {
  const Range all{0, periods_.count()};
  const Index together = solver_.most_periods();
  const Index channels = offsets_.shape[0];
  for (Index i = 0; i < divide_up(all.size(), together) * channels; ++i) {
    const Range some = piece(all, together, i / channels);
    fit_batch(some, i % channels, read, find_runs);
    if (!solver_.has_given_up()) continue;
    for (Index j = 0; j < divide_up(some.size(), solver_.most_matrices()); ++j)
      fit_batch(piece(some, solver_.most_matrices(), j), i % channels, read, find_runs);
  }
}

void ClutterCanceller::fit_batch(Range batch, Index channel, const Read& read,
                                 const FindRuns& find_runs) {
  solver_.begin(batch, reader_.queue());
  reader_.for_each_part(
      {periods_.pulses_of(batch.begin).begin, periods_.pulses_of(batch.end - 1).end}, {fitted_},
      [&](Range pulses, const Stretches& part) {
        if (!solver_.has_given_up())
          add_to_fit(read(pulses, part), channel, hull_of(part), find_runs);
      });
  solver_.solve(amplitudes()[channel], reader_.queue());
}

ClutterSegments ClutterCanceller::segments_of(const PulseBlock& block, Index channel,
                                              Range delays) const {
  return {{block.channel(channel), block.codes, delays_, periods_, offsets_[channel]},
          {resident(twiddles_)},
          resident(scratch_),
          delays,
          shared_limit_};
}

void ClutterCanceller::add_to_fit(const PulseBlock& block, Index channel, Range delays,
                                  const FindRuns& find_runs) {
  Stream& stream = reader_.queue().stream();
  launch(stream, KeepFittedKernel{block.channel(channel), reader_.upload_energies(block)});
  const Index first = periods_.period_of(block.pulses.begin);
  const Index count = periods_.period_of(block.pulses.end - 1) + 1 - first;
  const Index slices = std::max<Index>(1, scratch_.shape[0] / count);
  const ClutterTerms terms{
      resident(terms_.shaped(count, slices, Index{kFittedSignals}, delays_.size())), first};
  const ClutterSegments segments = segments_of(block, channel, delays);
  launch(stream, CorrelateClutterKernel{segments, terms});
  solver_.add_block(terms, {segments.model, find_runs(block, channel)}, reader_.queue());
}

void ClutterCanceller::subtract(const PulseBlock& block, Range delays) const {
  for (Index channel = 0; channel < offsets_.shape[0]; ++channel) {
    launch(reader_.queue().stream(),
           SubtractClutterKernel{segments_of(block, channel, delays), amplitudes()[channel]});
  }
}

}  // namespace gpuproc
