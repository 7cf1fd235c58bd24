#include "ops/pulsed/pulse_doppler/sidelobes.hpp"

#include <numeric>

#include "device/cpu/host.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/detection/receiver.hpp"

namespace gpuproc::detect {
namespace {

/// (lags, pulses): the correlation of each of the period's first codes with itself, as a map has
/// it, which gives each filter an energy of 1.
std::vector<Complex64> correlations_of(const Period& period, Index pulses, Index lags) {
  const std::vector<Complex64> codes = period.copy_of_codes({0, pulses});
  const Index row_length = transform_length(period.length + lags);
  const std::vector<Complex64> rows =
      autocorrelations({codes.data(), {pulses, period.length}}, row_length, period.recording.ffts);
  std::vector<Complex64> series(lags * pulses);
  for (Index pulse = 0; pulse < pulses; ++pulse) {
    const auto scale = static_cast<float>(1 / std::sqrt(period.energies[pulse]));
    for (Index lag = 0; lag < lags; ++lag)
      series[lag * pulses + pulse] = rows[pulse * row_length + lag] * scale;
  }
  return series;
}

}  // namespace

MapSidelobes::MapSidelobes(const Period& period, Index gates, Index spacing)
    : far(period.train.has_one_code ? period.waveform->sidelobe_beyond(gates * spacing) : 0) {
  if (period.train.has_one_code) return;
  const std::vector<Index>& delays = period.train.gates.delays;
  const Index lags = std::min(period.length, delays.back() - delays.front() + kHalfTaps);
  // The sidelobes of a few codes are higher than those of all, and so bound them.
  const Index wanted =
      std::max(16 * kKiB / period.length, std::clamp<Index>(128 * kKiB / period.length, 4, 32));
  const Index pulses = std::min(period.pulses(), wanted);
  std::vector<Complex64> series = correlations_of(period, pulses, lags);
  const Index lines = transform_length(2 * pulses);
  const CpuFft& fft = period.recording.ffts.plan(lines);
  const Buffer scratch = allocate_host(fft.scratch() * Index{sizeof(Complex64)});
  double peak = 0;
  const auto less_mean = [&](Index lag, Complex64* room) {
    const std::span own(&series[lag * pulses], pulses);
    const Complex64 sum = std::accumulate(own.begin(), own.end(), Complex64{});
    if (lag == 0) peak = power(sum);
    if (lag >= gates * spacing) far = std::max(far, power(sum) / peak);
    const Complex64 mean = sum * (1 / static_cast<float>(pulses));
    std::ranges::transform(own, room, [mean](Complex64 value) { return value - mean; });
    return FftInput{room, pulses};
  };
  fft.for_each({0, lags}, reinterpret_cast<Complex64*>(scratch.get()), less_mean,
               [&](Index /*lag*/, const Complex64* bins) {
                 const double highest = power(bins[strongest_of(bins, lines)]);
                 on_other_lines = std::max(on_other_lines, highest / peak);
               });
}

}  // namespace gpuproc::detect
