#include "ops/pulsed/cleaning/outliers.hpp"

#include <numeric>

#include "core/random.hpp"
#include "ops/launch.hpp"

namespace gpuproc {

/// They are all recorded pulses, or one from each of `most` equal shares of them. Its place in
/// the share is random, since a fixed one could fall in step with a cycle of codes.
std::vector<Index> sample_of_pulses(const PulseReader& reader, Range period, Index most) {
  constexpr Index kBatch = 512;
  Index recorded = 0;
  reader.for_each_batch(period, kBatch, [&](Range batch) { recorded += batch.size(); });
  const Index count = std::min(recorded, most);
  const RandomField random(0);
  std::vector<Index> chosen;
  Index before = 0;
  reader.for_each_batch(period, kBatch, [&](Range batch) {
    while (length_of(chosen) < count) {
      Index place = length_of(chosen);
      if (count < recorded) {
        const Range some = share({0, recorded}, count, place);
        place = some.begin + static_cast<Index>(random.bits(place) % some.size());
      }
      if (place - before >= batch.size()) break;
      chosen.push_back(batch.begin + place - before);
    }
    before += batch.size();
  });
  return chosen;
}

Outliers::Outliers(CleanReader& reader, Sizes sizes, Packing& input, Packing& resident)
    : reader_(reader),
      channel_(sizes.channel),
      columns_(input.add<Index>(sizes.windows)),
      places_(input.add<Index>(reader.raw().most_pulses())),
      energy_before_(
          resident.add<double>(reader.raw().most_samples() + reader.raw().most_pulses())),
      powers_(resident.add<float>(reader.raw().most_pulses(), sizes.windows)),
      period_powers_(resident.add<float>(sizes.periods, sizes.windows,
                                         std::min(sizes.period_length, kMostPulses))),
      limits_(resident.add<double>(sizes.periods, sizes.windows)) {}

BlockWindows Outliers::windows_in(const PulseBlock& block, const GateWindows& windows) {
  return {reader_.queue().upload_all(columns_, windows.offsets()),
          reader_.raw().train().code_length, reader_.find_runs(block, channel_)};
}

View<const double, 2> Outliers::energy_before(const PulseBlock& block) {
  const View<Complex64, 2> samples = block.channel(channel_).values;
  const View<double, 2> before = energy_before_.shaped(samples.shape[0], samples.shape[1] + 1)
                                     .in(reader_.queue().memory().resident);
  launch(reader_.queue().stream(), RunningEnergyKernel{samples, nullptr, before});
  return before;
}

void Outliers::find_limits(const GateWindows& windows) {
  StepQueue& queue = reader_.queue();
  const PeriodRun periods = reader_.periods();
  const Index count = length_of(windows.offsets());
  const Index slots = period_powers_.shape[2];
  const View<float, 2> powers =
      period_powers_.shaped(periods.count() * count, slots).in(queue.memory().resident);
  queue.stream().fill(powers, std::byte{0xff}, powers.bytes());  // These bits are a NaN.

  // Each pulse that counts, and where its power in the first window goes.
  std::vector<std::pair<Index, Index>> chosen;
  for (Index period = 0; period < periods.count(); ++period) {
    Index place = period * count * slots;
    for (const Index pulse : sample_of_pulses(reader_.raw(), periods.pulses_of(period))) {
      chosen.emplace_back(pulse, place++);
    }
  }
  for (auto first = chosen.begin(), end = first; first != chosen.end(); first = end) {
    while (end != chosen.end() && end->first < first->first + reader_.raw().most_pulses()) ++end;
    const PulseBlock block = reader_.read({first->first, end[-1].first + 1}, windows.stretches());
    const Index* places = queue.upload(places_.shaped(block.pulses.size()), [&](View<Index> host) {
      std::ranges::fill(host, -1);
      for (const auto& [pulse, place] : std::span(first, end)) {
        const Index row = pulse - block.pulses.begin;
        if (block.energies[row] > 0) host[row] = place;
      }
    });
    launch(queue.stream(), WindowPowersKernel{windows_in(block, windows), energy_before(block),
                                              powers, places, slots});
  }
  launch(queue.stream(), OutlierLimitsKernel{powers, *reader_.options().outliers,
                                             limits_.in(queue.memory().resident)});
}

WatchedPowers Outliers::watch(const PulseBlock& block, const BlockWindows& windows) {
  std::byte* const resident = reader_.queue().memory().resident;
  const Index count = windows.columns.size();
  const View<float, 2> powers = powers_.shaped(block.pulses.size(), count).in(resident);
  launch(reader_.queue().stream(), WindowPowersKernel{windows, energy_before(block), powers});
  return {powers, limits_.shaped(reader_.periods().count(), count).in(resident), block.pulses.begin,
          reader_.periods()};
}

WatchedPowers Outliers::watch(Range pulses, const GateWindows& windows) {
  const PulseBlock block = reader_.read(pulses, windows.stretches(), kOnlySamples);
  return watch(block, windows_in(block, windows));
}

}  // namespace gpuproc
