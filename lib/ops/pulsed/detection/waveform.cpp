#include "ops/pulsed/detection/waveform.hpp"

#include <cmath>
#include <functional>

#include "device/cpu/host.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/detection/series.hpp"
#include "ops/pulsed/resolution.hpp"

namespace gpuproc::detect {
namespace {

/// A chirp times its own delayed conjugate is a tone. `unit` has an energy of 1.
double coupling_of(const std::vector<Complex64>& unit, double resolution, FftCache& ffts) {
  const Index length = length_of(unit);
  const Index lag = std::max<Index>(std::llround(2 * resolution), length / 8);
  if (4 * lag > length) return 0;
  const FftInput products{
      .values = &unit[lag], .count = length - lag, .factors = unit.data(), .conjugate = true};
  const std::vector<Complex64> bins = ffts.plan(transform_length(4 * length)).bins_of(products);
  const Index top = strongest_of(bins.data(), length_of(bins));
  const double frequency = std::remainder(real(top) / real(length_of(bins)), 1.0);
  if (power(bins[top]) < 0.4 || std::abs(frequency) * real(length) < 1) return 0;
  return -real(lag) / frequency;
}

}  // namespace

std::vector<Complex64> autocorrelations(View<const Complex64, 2> codes, Index row_length,
                                        FftCache& ffts) {
  const CpuFft& fft = ffts.plan(row_length);
  const Buffer scratch = allocate_host(fft.scratch() * Index{sizeof(Complex64)});
  std::vector<Complex64> values(codes.shape[0] * row_length);
  const View<Complex64, 2> rows{values.data(), {codes.shape[0], row_length}};
  const auto transform = [&](View<const Complex64, 2> series, const auto& kept_of) {
    fft.for_each(
        {0, codes.shape[0]}, reinterpret_cast<Complex64*>(scratch.get()),
        [series](Index i, Complex64* /*room*/) {
          return FftInput{series[i].data, series.shape[1]};
        },
        [&](Index i, const Complex64* bins) {
          std::transform(bins, bins + row_length, rows[i].data, kept_of);
        });
  };
  const float scale = 1 / static_cast<float>(row_length);
  transform(codes, [scale](Complex64 bin) { return Complex64{power(bin) * scale, 0}; });
  transform(rows, std::identity());
  return values;
}

Waveform::Waveform(const Complex64* code, Index length, FftCache& ffts)
    : resolution(resolution_of(code, length)), envelope_(length) {
  std::vector<Complex64> unit(code, code + length);
  scale_code(unit.data(), 1 / std::sqrt(energy_of(code, length)), false, length);
  coupling = coupling_of(unit, resolution, ffts);

  const std::vector<Complex64> lags =
      autocorrelations({unit.data(), {1, length}}, transform_length(2 * length), ffts);
  bandwidth = 1 / energy_of(lags.data(), length_of(lags));
  float highest = 0;
  for (Index lag = length - 1; lag >= 0; --lag)
    envelope_[lag] = highest = std::max(highest, power(lags[lag]));
  const Index first = std::min(static_cast<Index>(1.5 * resolution) + 1, length);
  mean_sidelobe = energy_of(&lags[first], length - first) / real(length);
}

double Waveform::sidelobe_beyond(Index lag) const {
  return lag < length_of(envelope_) ? envelope_[lag] : 0;
}

Index Waveform::reach_of_sidelobes(double share) const {
  return std::ranges::partition_point(envelope_, [share](float one) { return one > share; }) -
         envelope_.begin();
}

}  // namespace gpuproc::detect
