#include "ops/pulsed/cleaning/noise_levels.hpp"

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/cleaning/usable_samples.hpp"
#include "ops/pulsed/feed/pulse_places.hpp"
#include "ops/pulsed/feed/pulse_samples.hpp"

namespace gpuproc {
namespace {

double mean_of(NoiseLevels::Sum sum) {
  return sum.samples > 0 ? sum.power / static_cast<double>(sum.samples)
                         : std::numeric_limits<double>::quiet_NaN();
}

}  // namespace

NoiseLevels::NoiseLevels(const CleanPeriod& period)
    : period_(period), cleaning_(*period.train().cleaning) {
  if (!cleaning_.options.outliers) return;
  const Range window = cleaning_.options.noise_window.value_or(Range());
  const std::array delay{window.begin - period.train().tx_offset};
  limits_.emplace(WindowPowers(period, delay, window.size()));
}

NoiseLevels::Sum NoiseLevels::measure(const PulseTrain& usable, Index pulse, Range window) const {
  const Range positions =
      intersect(shifted(window, start_of(usable, pulse)), recorded_with(usable, pulse));
  Sum sum;
  if (positions.empty()) return sum;
  std::vector<Complex64> samples(positions.size());
  read_flat(*usable.echo, positions, samples.data());
  period_.subtract(usable, positions, samples.data());
  for (const Range run : finite_runs(usable_runs(usable, positions), positions, samples.data())) {
    sum.power += energy_of(&samples[run.begin - positions.begin], run.size());
    sum.samples += run.size();
  }
  return sum;
}

NoiseLevels::Sums NoiseLevels::measure(Index pulse) const {
  const CleaningOptions& options = cleaning_.options;
  const Sum noise = measure(period_.train(), pulse, options.noise_window.value_or(Range()));
  if (limits_ && limits_->is_exceeded(0, static_cast<float>(mean_of(noise)))) return {};
  return {noise, measure(cleaning_.calibration ? *cleaning_.calibration : period_.train(), pulse,
                         options.cal_window.value_or(Range()))};
}

void NoiseLevels::add(const Sums& sums) {
  for (std::size_t i = 0; i < sums.size(); ++i) {
    totals_[i].power += sums[i].power;
    totals_[i].samples += sums[i].samples;
  }
}

std::array<float, 2> NoiseLevels::results() const {
  const double noise = mean_of(totals_[0]);
  const double excess = mean_of(totals_[1]) - noise;
  const double kelvin = excess > 0 ? cleaning_.options.cal_kelvin.value_or(0) * noise / excess
                                   : std::numeric_limits<double>::quiet_NaN();
  return {static_cast<float>(noise), static_cast<float>(kelvin)};
}

}  // namespace gpuproc
