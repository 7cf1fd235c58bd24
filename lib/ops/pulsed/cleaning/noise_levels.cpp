#include "ops/pulsed/cleaning/noise_levels.hpp"

#include <set>

#include "ops/pulsed/cleaning/outliers.hpp"
#include "ops/statistics.hpp"

namespace gpuproc {
namespace {

double mean_power(const SampleSums& sums) {
  return sums.count > 0 ? sums.energy / sums.count : NAN;
}

/// Calls visit(pulse, sums) for the clean samples that each valid pulse has in `window`, in each
/// channel.
void sum_window(CleanReader& reader, Range pulses, Range window, const BlockOptions& options,
                const std::function<void(Index, const SampleSums&)>& visit) {
  sum_valid_pulses(
      reader.raw(), pulses, {shifted(window, -reader.raw().train().places.tx_offset)},
      [&](Range some, const Stretches& delays) {
        PulseBlock block = reader.read(some, delays, options);
        return BlockSums(reader.raw(), block);
      },
      [&visit](Index pulse, Index /*channel*/, const SampleSums& sums) { visit(pulse, sums); });
}

/// The noise power of each period above which a pulse is an outlier: a satellite may cross the
/// noise window too.
std::vector<double> noise_limits(CleanReader& reader) {
  const PeriodRun periods = reader.periods();
  const CleaningOptions& options = reader.options();
  std::vector<double> limits(periods.count(), INFINITY);
  if (!options.outliers) return limits;
  std::vector<std::vector<float>> powers(periods.count());
  std::vector<Index> chosen;
  for (Index period = 0; period < periods.count(); ++period) {
    std::ranges::copy(sample_of_pulses(reader.raw(), periods.pulses_of(period)),
                      std::back_inserter(chosen));
  }
  sum_window(reader, periods.pulses, *options.noise_window, {},
             [&](Index pulse, const SampleSums& sums) {
               if (!std::ranges::binary_search(chosen, pulse)) return;
               powers[periods.period_of(pulse)].push_back(static_cast<float>(mean_power(sums)));
             });
  for (Index period = 0; period < periods.count(); ++period) {
    limits[period] = *options.outliers * median_of(powers[period]);
  }
  return limits;
}

}  // namespace

NoiseLevels measure_noise_levels(CleanReader& reader) {
  const CleaningOptions& options = reader.options();
  if (!options.noise_window) return {};
  const PeriodRun periods = reader.periods();
  const std::vector<double> limits = noise_limits(reader);
  // The calibration source is often left out of the receiver's window, as it is no echo.
  const Stretches source{options.cal_window.value_or(Range())};
  const bool is_left_out = options.blanks(source.front());

  std::vector<SampleSums> noise(periods.count());
  std::vector<SampleSums> calibration(periods.count());
  reader.raw().for_each_batch(periods.pulses, reader.raw().most_pulses(), [&](Range batch) {
    std::set<Index> outliers;
    sum_window(reader, batch, *options.noise_window, {}, [&](Index pulse, const SampleSums& sums) {
      const Index period = periods.period_of(pulse);
      if (static_cast<float>(mean_power(sums)) > limits[period]) {
        outliers.insert(pulse);
      } else {
        noise[period].add(sums);
      }
    });
    if (!options.cal_window) return;
    sum_window(reader, batch, *options.cal_window, {.rx_windows = is_left_out ? &source : nullptr},
               [&](Index pulse, const SampleSums& sums) {
                 if (!outliers.contains(pulse)) calibration[periods.period_of(pulse)].add(sums);
               });
  });

  NoiseLevels levels;
  for (Index period = 0; period < periods.count(); ++period) {
    const double power = mean_power(noise[period]);
    const double excess = mean_power(calibration[period]) - power;
    levels.noise_power.push_back(static_cast<float>(power));
    levels.system_temperature.push_back(
        static_cast<float>(excess > 0 ? options.cal_kelvin.value_or(0) * power / excess : NAN));
  }
  return levels;
}

}  // namespace gpuproc
