#include "ops/pulsed/search/detect/screen.hpp"

#include <numeric>

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/cleaning/usable_samples.hpp"
#include "ops/pulsed/feed/pulse_places.hpp"
#include "ops/pulsed/search/threshold.hpp"
#include "ops/pulsed/statistics.hpp"

namespace gpuproc::detect {

Screen::Screen(const PulseTrain& train, const SearchGrid& grid)
    : train_(train),
      grid_(grid),
      threshold_(threshold_for(grid.cells, grid.options.pfa)),
      by_delay_(train.gates.delays.size()) {
  std::iota(by_delay_.begin(), by_delay_.end(), 0);
  std::ranges::stable_sort(by_delay_, {},
                           [&train](Index gate) { return train.gates.delays[gate]; });
}

Range Screen::places_of(Range delays) const {
  const auto place = [this](Index delay) -> Index {
    return std::ranges::lower_bound(by_delay_, delay, {},
                                    [this](Index gate) { return train_.gates.delays[gate]; }) -
           by_delay_.begin();
  };
  return {place(delays.begin), place(delays.end)};
}

bool Screen::needs_samples(Index pulses) const {
  constexpr Index kEnough = 128;
  return pulses * grid_.blocks < kEnough && grid_.options.decimation > 1;
}

std::vector<float> Screen::mean_sample_powers(const Residual& samples) const {
  const Period& period = samples.period();
  const GateWindows windows(train_.gates.delays, period.length);
  std::vector<Complex64> packed(windows.samples());
  std::vector<double> running(packed.size() + 1);
  std::vector<Index> counts(windows.offsets().size());
  for (const Index number : period.numbers) {
    const Index origin = train_.echo_start(number);
    windows.read(samples, origin, packed.data());
    const std::vector<Range> runs = usable_runs(
        train_,
        shifted({windows.stretches().front().begin, windows.stretches().back().end}, origin));
    for (std::size_t gate = 0; gate < counts.size(); ++gate) {
      for_each_overlap(runs, shifted({0, period.length}, origin + train_.gates.delays[gate]),
                       [&](Range run) { counts[gate] += run.size(); });
    }
    for (std::size_t i = 0; i < packed.size(); ++i) running[i + 1] += power(widened(packed[i]));
  }
  std::partial_sum(running.begin(), running.end(), running.begin());
  std::vector<float> means;
  for (const Index offset : windows.offsets()) {
    const double sum = running[offset + period.length] - running[offset];
    means.push_back(static_cast<float>(sum / static_cast<double>(counts[means.size()])));
  }
  return means;
}

std::vector<Candidate> Screen::candidates(const Peaks& peaks, Index pulses,
                                          const Residual* samples) const {
  const std::vector<float>& power = peaks[kPeakPower];
  const bool by_samples = needs_samples(pulses);
  const std::vector<float> levels = by_samples ? mean_sample_powers(*samples) : peaks[kGateNoise];
  // A level is a mean of `count` values, and holds a share of the peak itself. The test that
  // follows has its own level, so this one leaves it some room.
  const auto count = static_cast<double>(pulses * (by_samples ? train_.code_length : grid_.blocks));
  const double needed = over_estimated_noise(threshold_, std::max(count - 1, 31.0));
  const double least = 0.8 * needed * count / (count + needed);

  std::vector<float> reordered = levels;
  const double prominence = 2 * threshold_ * median_of(reordered);
  const auto is_strongest_around = [&](Index gate) {
    const Index delay = train_.gates.delays[gate];
    const Range around = places_of({delay - train_.code_length + 1, delay + train_.code_length});
    return std::none_of(by_delay_.begin() + around.begin, by_delay_.begin() + around.end,
                        [&](Index other) { return power[other] > power[gate]; });
  };

  std::vector<Candidate> found;
  for (Index gate = 0; gate < length_of(power); ++gate) {
    if (!std::isfinite(power[gate])) continue;
    const bool prominent = power[gate] > prominence && is_strongest_around(gate);
    if (prominent || power[gate] > least * levels[gate]) found.push_back({gate, prominent});
  }
  std::ranges::stable_sort(found, std::greater(),
                           [&power](Candidate candidate) { return power[candidate.gate]; });
  return found;
}

}  // namespace gpuproc::detect
