#include "ops/pulsed/detection/waveform.hpp"

#include <cmath>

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
  std::vector<Complex64> products(transform_length(4 * length));
  for (Index j = 0; j + lag < length; ++j) products[j] = unit[j] * conj(unit[j + lag]);
  const std::vector<Complex64> bins = ffts.transform(std::move(products));
  const auto top = std::ranges::max_element(bins, {}, [](Complex64 bin) { return power(bin); });
  const double frequency = std::remainder(real(top - bins.begin()) / real(length_of(bins)), 1.0);
  if (power(*top) < 0.4 || std::abs(frequency) * real(length) < 1) return 0;
  return -real(lag) / frequency;
}

}  // namespace

Waveform::Waveform(const Complex64* code, Index length, FftCache& ffts)
    : resolution(resolution_of(code, length)), envelope_(length) {
  std::vector<Complex64> unit(code, code + length);
  scale_code(unit.data(), 1 / std::sqrt(energy_of(code, length)), false, length);
  coupling = coupling_of(unit, resolution, ffts);

  const Index size = transform_length(2 * length);
  unit.resize(size);
  std::vector<Complex64> spectrum = ffts.transform(std::move(unit));
  for (Complex64& bin : spectrum) bin = {power(bin) / static_cast<float>(size), 0};
  const std::vector<Complex64> lags = ffts.transform(std::move(spectrum));
  bandwidth = 1 / energy_of(lags.data(), size);
  float highest = 0;
  for (Index lag = length - 1; lag >= 0; --lag) {
    envelope_[lag] = highest = std::max(highest, power(lags[lag]));
    if (real(lag) > 1.5 * resolution) mean_sidelobe += power(lags[lag]) / real(length);
  }
}

double Waveform::sidelobe_beyond(Index lag) const {
  return lag < length_of(envelope_) ? envelope_[lag] : 0;
}

Index Waveform::reach_of_sidelobes(double share) const {
  return std::ranges::partition_point(envelope_, [share](float one) { return one > share; }) -
         envelope_.begin();
}

}  // namespace gpuproc::detect
