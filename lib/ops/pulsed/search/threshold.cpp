#include "ops/pulsed/search/threshold.hpp"

#include <cmath>
#include <numbers>
#include <vector>

#include "core/complex.hpp"
#include "ops/pulsed/detection/chances.hpp"

namespace gpuproc {
namespace {

constexpr double kPi = std::numbers::pi;

/// The starts of the pulses; of many, a sample that does not beat with a regular schedule.
std::vector<double> sample_of_starts(const SearchCells& grid) {
  constexpr Index kMostPulses = 64;
  std::vector<double> starts;
  for (Index i = 0; i < std::min(grid.pulses, kMostPulses); ++i) {
    const double fraction = std::fmod(static_cast<double>(i) * std::numbers::phi, 1);
    const auto scattered = static_cast<Index>(fraction * static_cast<double>(grid.pulses));
    starts.push_back(
        static_cast<double>(grid.first_block(grid.pulses <= kMostPulses ? i : scattered)));
  }
  return starts;
}

/// The chance that a cell is over a high threshold, given that one so correlated with it is.
double joint_chance(double correlation, double threshold) {
  return std::erfc(std::sqrt(threshold * std::max(0.0, 1 - correlation) / (1 + correlation)));
}

/// The mean number of bins over the threshold, given that one is. Bins that lie `lag` apart are
/// correlated by the transform of the pulses' envelope at that lag.
double bins_in_a_clump(const SearchCells& grid, const std::vector<double>& starts,
                       double threshold) {
  constexpr Index kMostLags = Index{1} << 17;  // Stopping early can only raise the threshold.
  const auto nfft = static_cast<double>(grid.nfft);
  const auto blocks = static_cast<double>(grid.blocks);
  std::vector<Complex128> steps;
  steps.reserve(starts.size());
  for (const double start : starts) {
    steps.push_back({std::cos(2 * kPi * start / nfft), std::sin(2 * kPi * start / nfft)});
  }
  std::vector<Complex128> phases = steps;
  double bins = 1;
  const Index lags = std::min({grid.nfft / 2, grid.nfft / grid.blocks, kMostLags});
  for (Index lag = 1; lag <= lags; ++lag) {
    Complex128 sum{};
    for (std::size_t i = 0; i < steps.size(); ++i) {
      sum = sum + phases[i];
      phases[i] = phases[i] * steps[i];
    }
    const double angle = kPi * static_cast<double>(lag) / nfft;
    const double of_one_pulse = std::abs(std::sin(blocks * angle) / (blocks * std::sin(angle)));
    const double correlation =
        of_one_pulse * std::sqrt(power(sum)) / static_cast<double>(starts.size());
    if (correlation > 0.5) bins += 2 * joint_chance(correlation, threshold);
  }
  return bins;
}

/// The variance of time squared over the pulses' samples.
double spread_of_chirp(const SearchCells& grid, const std::vector<double>& starts) {
  const auto length = static_cast<double>(grid.blocks);
  double second = 0;
  double fourth = 0;
  for (const double start : starts) {
    second += (std::pow(start + length, 3) - std::pow(start, 3)) / (3 * length);
    fourth += (std::pow(start + length, 5) - std::pow(start, 5)) / (5 * length);
  }
  const auto count = static_cast<double>(starts.size());
  return std::max(0.0, fourth / count - std::pow(second / count, 2));
}

}  // namespace

double independent_cells(const SearchCells& grid, double pfa) {
  const std::vector<double> starts = sample_of_starts(grid);
  const auto nfft = static_cast<double>(grid.nfft);
  const double threshold = threshold_for(nfft * static_cast<double>(grid.chirps), pfa);
  // Large clumps weigh more in their mean size than in the count of alarms, by up to a factor of 2.
  const double bins = std::min(nfft, 2 * nfft / bins_in_a_clump(grid, starts, threshold));
  // A chirp adds only the alarms that its neighbour lacks, which bounds their number from above.
  const double phase_spread =
      2 * kPi * std::abs(grid.chirp_step) * std::sqrt(spread_of_chirp(grid, starts));
  const double novelty = std::erf(std::sqrt(threshold) * phase_spread / 2);
  // That bound can be tight, so a margin of a tenth of a decibel keeps the rate below it.
  const double margin = grid.chirps > 1 ? 1.5 : 1;
  return margin * bins * (1 + static_cast<double>(grid.chirps - 1) * novelty);
}

}  // namespace gpuproc
