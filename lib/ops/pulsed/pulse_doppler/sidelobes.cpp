#include "ops/pulsed/pulse_doppler/sidelobes.hpp"

#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc::detect {

MapSidelobes::MapSidelobes(const Period& period, Index gates, Index spacing)
    : far(period.waveform->sidelobe_beyond(gates * spacing)) {
  // A passive radar's batches are one long code, of which no part recurs.
  if (period.train.has_one_code || period.train.is_bistatic) return;
  // All the lags of a longer code would take as long as a fit, and one code bounds the far ones.
  constexpr Index kShortCode = 128;
  const Index length = period.length;
  const bool is_short = length <= kShortCode;
  const Index nearest = gates * spacing;
  const Index end = is_short ? length : std::min(nearest, length);
  if (end == length) far = 0;
  const Index step = is_short ? 1 : divide_up(spacing, 2);
  const Index wanted =
      is_short ? 16 * kKiB / length : std::clamp<Index>(128 * kKiB / length, 4, 32);
  const Index pulses = std::min(period.pulses(), wanted);
  const std::vector<Complex64> codes = period.copy_of_codes({0, pulses});
  const CpuFft& fft = period.recording.ffts.plan(transform_length(2 * pulses));
  std::vector<Complex64> series(pulses);
  double peak = 0;
  for (Index lag = 0; lag < end; lag += step) {
    Complex128 sum{};
    for (Index pulse = 0; pulse < pulses; ++pulse) {
      const Complex64* code = &codes[pulse * length];
      // A map gives each code an energy of 1.
      const Complex128 value =
          inner_product(code + lag, code, length - lag) * (1 / std::sqrt(period.energies[pulse]));
      series[pulse] = narrowed(value);
      sum = sum + value;
    }
    if (lag == 0) peak = power(sum);
    if (lag >= nearest) far = std::max(far, power(sum) / peak);
    for (Complex64& value : series) value = value - narrowed(sum * (1 / real(pulses)));
    for (const Complex64 line : fft.bins_of({series.data(), pulses}))
      on_other_lines = std::max(on_other_lines, power(line) / peak);
  }
}

}  // namespace gpuproc::detect
