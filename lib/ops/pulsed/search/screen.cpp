#include "ops/pulsed/search/screen.hpp"

#include <bit>
#include <numeric>

#include "ops/pulsed/detection/chances.hpp"
#include "ops/pulsed/detection/scales.hpp"
#include "ops/statistics.hpp"

namespace gpuproc::detect {
namespace {

/// The detector takes the noise from at least so many samples around a candidate.
constexpr Index kValuesInTest = 32;

/// An upper bound on the independent cells that a fit tries for each of the grid's.
double refinement_of(const PulseTrain& train, const SearchGrid& grid) {
  const double spacing = std::min(usual_gate_spacing(train.gates), real(train.code_length));
  const Sequence& accelerations = *grid.options.accelerations;
  const double coarseness = std::abs(accelerations.step) / grid.finest_acceleration;
  return 3 * (2 + 3 * spacing / grid.code.resolution) * (1 + 1.5 * coarseness);
}

/// It may give infinity for a median above `bound`, since a count shows that far sooner.
double median_if_below(std::span<const float> levels, double bound) {
  const auto limit = static_cast<float>(1.001 * bound);
  const Index above = std::ranges::count_if(levels, [limit](float x) { return x > limit; });
  if (2 * above > length_of(levels)) return HUGE_VAL;
  std::vector<float> reordered(levels.begin(), levels.end());
  return median_of(reordered);
}

}  // namespace

Screen::Screen(const PulseTrain& train, const SearchGrid& grid)
    : train_(train),
      grid_(grid),
      threshold_(threshold_for(grid.cells, grid.options.pfa)),
      fit_threshold_(threshold_for(grid.cells * refinement_of(train, grid), grid.options.pfa / 2)),
      by_delay_(train.gates.delays.size()) {
  // A fit regains up to a third of the power. The larger the grid, the more fits are cheap beside
  // it.
  const double affordable = threshold_for(grid.cells, std::min(grid.cells * 1e-9, 2e-3));
  least_ = std::min(0.8 * threshold_, std::max(0.67 * fit_threshold_, affordable));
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

double Screen::usual_lowest_level(Index pulses, bool by_samples) const {
  const double length = real(train_.code_length);
  const double values = by_samples ? length : std::min(real(grid_.blocks), grid_.code.even_length);
  const std::vector<Index>& delays = train_.gates.delays;
  const double span = real(delays[by_delay_.back()] - delays[by_delay_.front()]);
  const double levels = std::min(real(length_of(delays)), 1 + 2 * span / length);
  return gamma_quantile(real(pulses) * values, 0.5 / levels);
}

std::vector<float> Screen::mean_sample_powers(Residual& samples) const {
  const Period& period = samples.period;
  const GateWindows& windows = *train_.windows;
  // The energy and the number of the usable samples in each column, and then before it.
  std::vector<double> energies(windows.samples() + 1);
  std::vector<Index> counts(energies.size());
  Index column = 1;
  for (const Range stretch : windows.stretches()) {
    samples.for_each_row(stretch, [&](Index /*pulse*/, const Residual::Row& row) {
      for (Index i = 0; i < stretch.size(); ++i) {
        energies[column + i] += power(widened(*row.at(stretch.begin + i)));
        counts[column + i] += row.usable_in(shifted({i, i + 1}, stretch.begin));
      }
    });
    column += stretch.size();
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

/// Most periods hold only noise, and this rules them out without the median of their levels.
bool Screen::may_have_picks(std::span<const float> power, std::span<const float> levels,
                            double least) const {
  // The loop has no branch, and orders floats by their bits, so that it vectorises.
  const auto bits = [](float value) { return std::bit_cast<int>(value); };
  int passed = 0;
  int lowest = bits(HUGE_VALF);
  int highest = 0;
  for (std::size_t gate = 0; gate < power.size(); ++gate) {
    passed |= power[gate] > static_cast<float>(least) * levels[gate] ? 1 : 0;
    lowest = std::min(lowest, bits(std::abs(levels[gate])));
    highest = std::max(highest, power[gate] > 0 ? bits(power[gate]) : 0);
  }
  return passed != 0 ||
         std::bit_cast<float>(highest) > 2 * threshold_ * std::bit_cast<float>(lowest);
}

/// A level holds a share of the peak itself. The test that follows has its own level, so this one
/// leaves it some room.
double Screen::least_over(double count) const {
  const double needed = over_estimated_noise(threshold_, std::max(count, real(kValuesInTest)) - 1);
  return least_ / threshold_ * needed * count / (count + needed);
}

double Screen::wider_level(std::span<const float> levels, Index gate, Index count) const {
  const Index first = train_.gates.delays[gate] - (count - 1) * train_.code_length / 2;
  double sum = 0;
  for (Index i = 0; i < count; ++i) {
    const Range places = places_of(shifted({0, 1}, first + i * train_.code_length));
    sum += places.empty() ? NAN : levels[by_delay_[places.begin]];
  }
  return sum / real(count);
}

bool Screen::may_hold_target(std::span<const float> power, std::span<const float> levels,
                             Index pulses) const {
  // Noise passes a short code's own level in most periods, but seldom the wider one of the test.
  const Index values = pulses * grid_.blocks;
  const Index count = divide_up(kValuesInTest, values);
  return std::ranges::any_of(pick(power, levels, pulses), [&](Pick one) {
    return one.is_prominent || count == 1 ||
           !(power[one.gate] <
             least_over(real(count * values)) * wider_level(levels, one.gate, count));
  });
}

std::vector<Screen::Pick> Screen::pick(const Peaks& peaks, Index pulses, Residual& samples) const {
  if (needs_samples(pulses)) return pick(peaks[kPeakPower], mean_sample_powers(samples), pulses);
  return pick(peaks[kPeakPower], peaks[kGateNoise], pulses);
}

std::vector<Screen::Pick> Screen::pick(std::span<const float> power, std::span<const float> levels,
                                       Index pulses) const {
  const bool by_samples = needs_samples(pulses);
  const double least = least_over(real(pulses * (by_samples ? train_.code_length : grid_.blocks)));
  if (!may_have_picks(power, levels, least)) return {};

  float strongest = 0;
  for (const float own : power) strongest = own > strongest ? own : strongest;
  const double typical = 2 * threshold_ * median_if_below(levels, strongest / (2 * threshold_));
  double quietest = HUGE_VAL;
  for (const float level : levels)
    quietest = level > 0 ? std::min<double>(quietest, level) : quietest;
  quietest /= usual_lowest_level(pulses, by_samples);
  // Most gates may lie under a few strong echoes, each of which then has a good part of the energy.
  const auto stands_out = [&](Index gate) {
    return power[gate] > typical ||
           (power[gate] > 2.5 * threshold_ * quietest &&
            power[gate] > real(pulses * train_.code_length) / 12 * levels[gate]);
  };
  const auto is_strongest_around = [&](Index gate) {
    const Index delay = train_.gates.delays[gate];
    const Range around = places_of({delay - train_.code_length + 1, delay + train_.code_length});
    return std::none_of(by_delay_.begin() + around.begin, by_delay_.begin() + around.end,
                        [&](Index other) { return power[other] > power[gate]; });
  };

  std::vector<Pick> found;
  for (Index gate = 0; gate < length_of(power); ++gate) {
    if (!std::isfinite(power[gate])) continue;
    const bool prominent = stands_out(gate) && is_strongest_around(gate);
    if (prominent || power[gate] > least * levels[gate]) found.push_back({gate, prominent});
  }
  return found;
}

}  // namespace gpuproc::detect
