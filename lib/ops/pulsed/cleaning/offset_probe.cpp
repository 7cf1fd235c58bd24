#include "ops/pulsed/cleaning/offset_probe.hpp"

#include <algorithm>
#include <numbers>

#include "ops/pulsed/cleaning/shut_receiver.hpp"
#include "ops/statistics.hpp"

namespace gpuproc {

OffsetProbe::Cell OffsetProbe::Cell::of_pulse(View<const Complex64> samples) {
  const SampleSums own = sums_in(samples);
  const bool zeros = has_run_of_zeros(samples);
  // Zeros alone are a dropout, unless they are so few that noise can give them.
  if (own.count == 0 || (own.energy == 0 && own.count >= kShortestShutRun))
    return {.has_zeros = zeros};
  return {own, 1, power(own.sum) / own.count, zeros};
}

void OffsetProbe::Cell::add(const Cell& other) {
  sums.add(other.sums);
  pulses += other.pulses;
  energy_of_means += other.energy_of_means;
  has_zeros = has_zeros || other.has_zeros;
}

double OffsetProbe::Cell::wobble() const {
  return pulses < 2 ? 0 : (energy_of_means - sums.count * power(mean())) / (pulses - 1);
}

OffsetProbe::OffsetProbe(const PulseTrain& train, Range delays, Index samples, ThreadPool& pool) {
  constexpr Index kCells = 16;
  constexpr Index kMostPulses = 16 * kKiB;
  const Index count = std::min(kCells, delays.size());
  Survey survey;
  Index width = 0;
  for (Index i = 0; i < count; ++i) {
    survey.cells.push_back(piece(share(delays, count, i), divide_up(samples, 8 * kCells), 0));
    width += survey.cells.back().size();
  }
  survey.pulses = std::min(divide_up(samples, width), kMostPulses);
  std::vector<Cell> cells = survey.totals(train, pool, &Cell::of_pulse);
  for (Index i = 0; i < count; ++i) cells[i].delays = share(delays, count, i);
  saw_zeros_ = std::ranges::any_of(cells, &Cell::has_zeros);
  std::erase_if(cells, [](const Cell& cell) { return cell.sums.count < 2; });
  constexpr Index kFewestCells = 4;
  if (length_of(cells) >= kFewestCells) judge(cells);
}

void OffsetProbe::judge(const std::vector<Cell>& cells) {
  const auto median = [&cells](const auto& value_of) {
    std::vector<float> values(cells.size());
    std::ranges::transform(cells, values.begin(),
                           [&](const Cell& cell) { return static_cast<float>(value_of(cell)); });
    return median_of(values);
  };
  const Complex128 offset{median([](const Cell& cell) { return cell.mean().re; }),
                          median([](const Cell& cell) { return cell.mean().im; })};
  const auto misfit = [offset](const Cell& cell) {
    return cell.sums.count * power(cell.mean() - offset);
  };
  const double noise = median([](const Cell& cell) {
    return (cell.sums.energy - cell.sums.count * power(cell.mean())) / (cell.sums.count - 1);
  });
  // Filtered noise and clutter make means scatter more than white noise does.
  const double scatter = std::max(noise, median(misfit) / std::numbers::ln2);
  const double wobble = std::max(noise, median([](const Cell& cell) { return cell.wobble(); }));

  double count = 0;
  Range run;
  for (const Cell& cell : cells) {
    if (misfit(cell) > 16 * scatter || cell.wobble() > 10 * wobble) {
      saw_echo_ = true;
      run = {};
      continue;
    }
    count += cell.sums.count;
    run = {run.empty() ? cell.delays.begin : run.begin, cell.delays.end};
    if (run.size() >= quiet_delays_.size()) quiet_delays_ = run;
  }
  // A noise far below the offset is only the rounding of a constant.
  const bool has_noise = noise > 1e-12 * power(offset);
  if (has_noise && power(offset) * count > 30 * scatter) ratio_ = power(offset) / noise;
}

}  // namespace gpuproc
