#include "ops/pulsed/search/detect/screen.hpp"

#include <numeric>

#include "ops/pulsed/search/threshold.hpp"
#include "ops/statistics.hpp"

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
  const GateWindows& windows = *train_.windows;
  // The energy and the number of the usable samples in each column, and then before it.
  std::vector<double> energies(windows.samples() + 1);
  std::vector<Index> counts(energies.size());
  std::vector<Complex64> row;
  for (const Index number : period.numbers) {
    Index column = 0;
    for (const Range stretch : windows.stretches()) {
      row.resize(stretch.size());
      samples.read({number, number + 1}, stretch, {row.data(), {1, stretch.size()}});
      for (const Complex64 sample : row) {
        energies[++column] += power(widened(finite_or_zero(sample)));
        counts[column] += is_finite(sample) ? 1 : 0;
      }
    }
  }
  std::partial_sum(energies.begin(), energies.end(), energies.begin());
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  std::vector<float> means;
  for (const Index first : windows.offsets()) {
    const Index end = first + period.length;
    means.push_back(static_cast<float>((energies[end] - energies[first]) /
                                       static_cast<double>(counts[end] - counts[first])));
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
