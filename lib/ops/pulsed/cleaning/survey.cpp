#include "ops/pulsed/cleaning/survey.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kernels/common/team_of_one.hpp"
#include "ops/pulsed/cleaning/host_pulses.hpp"

namespace gpuproc {
namespace {

constexpr Index kSamplesAtOnce = 64 * kKiB;

/// About `wanted` recorded pulses, in a few runs.
std::vector<Range> spread_runs(const PulseTrain& train, Index wanted) {
  constexpr Index kRuns = Survey::kRuns;
  // The gates decide whether a stream's last pulse counts, which should not move the runs.
  const auto count = static_cast<std::uint64_t>(train.pulse_count);
  const auto stride = static_cast<Index>(std::bit_ceil(count) / 128);
  const Index step = std::max<Index>(stride, 1);
  const Index apart = train.pulse_count / kRuns / step * step;
  const Index length = divide_up(wanted, kRuns);
  std::vector<Range> runs;
  for (Index i = 0, end = 0; i < kRuns && end < train.pulse_count; ++i) {
    const Index first = train.next_recorded(std::max(end, i * apart));
    end = std::min(first + length, train.pulse_count);
    if (first < end) runs.push_back({first, end});
  }
  return runs;
}

/// The neighbours of cell `first` that one read can hold with it.
Range cells_read_with(const std::vector<Range>& cells, Index first) {
  Index end = first + 1;
  while (end < length_of(cells) && cells[end].end - cells[first].begin <= kSamplesAtOnce) ++end;
  return {first, end};
}

}  // namespace

void Survey::look(const PulseTrain& train, ThreadPool& pool,
                  const std::function<void(Index, Index, View<const Complex64>)>& visit) const {
  if (cells.empty()) return;
  const Range hull{cells.front().begin, cells.back().end};
  const Reading reading(train, {.delays = {hull}});
  const CleaningOptions none;
  const Index batch = std::clamp<Index>(kSamplesAtOnce / hull.size(), 1, divide_up(pulses, kRuns));
  HostPulses host(reading, none, {0, batch}, pool);
  const auto look_at = [&](Index run, Range some, std::vector<Complex64>& samples) {
    std::vector<Index> sent;
    host.for_each_code(some, only_valid, [&](Index pulse, View<const Complex64>, double energy) {
      if (energy > 0) sent.push_back(pulse - some.begin);
      return true;
    });
    for (Range group; !sent.empty() && group.end < length_of(cells);) {
      group = cells_read_with(cells, group.end);
      const Range held{cells[group.begin].begin, cells[group.end - 1].end};
      samples.resize(some.size() * held.size());
      const View<Complex64, 2> rows{samples.data(), {some.size(), held.size()}};
      host.read(some, held, rows);
      for (const Index row : sent) {
        for (Index cell = group.begin; cell < group.end; ++cell) {
          visit(run, cell, rows[row].part(shifted(cells[cell], -held.begin)));
        }
      }
    }
  };
  const std::vector<Range> runs = spread_runs(train, pulses);
  pool.for_each(length_of(runs), [&](Index run) {
    std::vector<Complex64> samples;
    for (Index i = 0; i < divide_up(runs[run].size(), batch); ++i)
      look_at(run, piece(runs[run], batch, i), samples);
  });
}

SampleSums sums_in(View<const Complex64> samples) {
  return sums_of({0, samples.size()}, CpuTeam(), [samples](Index i) { return get(samples[i]); });
}

Range common_delays(const PulseTrain& train) {
  const PulsePlaces& places = train.places;
  return shifted({0, std::min(places.spacing, train.most_own_samples)}, -places.tx_offset);
}

}  // namespace gpuproc
