#include <cmath>
#include <set>

#include "ops/pulsed/detection/chances.hpp"
#include "ops/pulsed/search/peak_grid.hpp"
#include "ops/statistics.hpp"

namespace gpuproc {

std::vector<double> detect_in_released_shards(PassContext& job, const SearchOptions& options) {
  WrittenOutput& output = job.output();
  const Attributes root = output.attributes("/");
  const Attributes search = output.attributes("peak_power");
  const double samples_per_metre = 2 * recorded_number(root, "sample_rate") / kSpeedOfLight;
  const auto length = static_cast<Index>(recorded_number(root, "code_length"));
  const auto nfft = static_cast<Index>(recorded_number(search, "nfft"));
  const double threshold = threshold_for(recorded_number(search, "independent_cells"), options.pfa);
  const std::vector<double> ranges = read_all<double>(*output.open("range"));
  const std::vector<double> times = read_all<double>(*output.open("time"));
  const std::vector<double> pulses = read_all<double>(*output.open("pulses"));
  const std::array maps{output.open("peak_power"), output.open("noise"),
                        output.open("peak_velocity"), output.open("peak_acceleration")};

  std::vector<double> rows;
  const Index gates = length_of(ranges);
  for (Index period = 0; period < length_of(times); ++period) {
    job.check_stop();
    if (pulses.at(period) == 0) continue;
    std::array<std::vector<float>, 4> values;
    for (std::size_t i = 0; i < maps.size(); ++i) {
      values[i].resize(gates);
      read_flat(*maps[i], {period * gates, (period + 1) * gates}, values[i].data());
    }
    const std::vector<float>& power = values[0];
    const double level = median_of(values[1]);
    // The level is a median, which lies below the mean that the threshold refers to.
    const Index averaged =
        static_cast<Index>(pulses[period]) * divide_up(length, options.decimation);
    const double least = threshold * level / gamma_median(std::min(nfft, averaged));
    std::vector<Index> candidates;
    for (Index gate = 0; gate < gates; ++gate) {
      if (power[gate] > least) candidates.push_back(gate);
    }
    std::ranges::stable_sort(candidates, std::greater(),
                             [&power](Index gate) { return power[gate]; });
    std::set<Index> taken;
    for (const Index gate : candidates) {
      const Index delay = std::llround(ranges[gate] * samples_per_metre);
      const auto nearest = taken.upper_bound(delay - length);
      if (nearest != taken.end() && *nearest < delay + length) continue;
      taken.insert(delay);
      rows.insert(rows.end(),
                  {static_cast<double>(period), static_cast<double>(gate), times[period],
                   ranges[gate], values[2][gate], values[3][gate], power[gate] / level - 1});
    }
  }
  return rows;
}

}  // namespace gpuproc
