#include "ops/pulsed/detection/profile.hpp"

#include <numbers>

#include "core/vectorise.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/detection/lag_sums.hpp"
#include "ops/statistics.hpp"

namespace gpuproc::detect {
namespace {

/// In resolutions. A ridge may be short, and a long one shows how heavy its tail is.
constexpr std::array kRidgeLengths{12.0, 36.0, 108.0};
constexpr double kRidgeGuard = 2;

/// The first `count` powers of the inverse transform, of which `conjugate` is the conjugate
/// spectrum.
std::vector<float> lag_powers(std::vector<Complex64> conjugate, Index count, FftCache& ffts) {
  const double scale = 1 / std::pow(real(length_of(conjugate)), 2);
  const std::vector<Complex64> lags = ffts.transform(std::move(conjugate));
  std::vector<float> powers(count);
  for (Index i = 0; i < count; ++i) powers[i] = static_cast<float>(power(widened(lags[i])) * scale);
  return powers;
}

/// Makes each bin its conjugate times the code's and the shift's, and adds that to the sums.
GPUPROC_VECTORISED void add_products(Complex64* __restrict bins, const Complex64* code,
                                     const Complex64* shift, Index count,
                                     Complex128* __restrict sums) {
  for (Index k = 0; k < count; ++k) {
    const Complex64 product = conj(bins[k]) * code[k] * shift[k];
    bins[k].re = product.re;
    bins[k].im = product.im;
    sums[k].re += product.re;
    sums[k].im += product.im;
  }
}

/// The powers at those `places` that have enough usable samples, as if they had all.
std::vector<float> powers_at(const RangeProfile& profile, Range places) {
  std::vector<float> powers;
  for (Index place = places.begin; place < places.end; ++place) {
    if (profile.usable[place] >= 0.5F)
      powers.push_back(profile.coherent[place] / profile.usable[place]);
  }
  return powers;
}

}  // namespace

/// The tail is that of a Weibull distribution through two quantiles.
Ridge ridge_in(std::vector<float> powers, double values, double noise, double threshold) {
  constexpr double kFewest = 6;
  constexpr double kFewestForTail = 30;
  constexpr double kHeaviestTail = 2.2;
  if (values < kFewest) return {};
  // In noise a quantile lies at this many times the mean, and its logarithm scatters by `spread`.
  struct Quantile {
    double power;
    double expected;
    double spread;
  };
  const auto quantile = [&](double share) {
    const double expected = -std::log1p(-share);
    return Quantile{quantile_of(powers, share), expected,
                    std::sqrt(share / (1 - share) / values) / expected};
  };
  const auto is_high = [noise](Quantile one) {
    return one.power > noise * one.expected * std::exp(3 * one.spread);
  };
  const Quantile median = quantile(0.5);
  const Quantile upper = values < kFewestForTail ? median : quantile(0.9);
  if (!is_high(median) && !is_high(upper)) return {};
  const double tail = values < kFewestForTail ? 1
                                              : std::log(upper.power / median.power) /
                                                    std::log(upper.expected / median.expected);
  return {median.power / median.expected,
          upper.power *
              std::pow(threshold / upper.expected, std::fmin(std::fmax(tail, 1), kHeaviestTail))};
}

RangeProfile::RangeProfile(Residual& residual, const Track& track, Index reach, bool with_pulses)
    : usable(2 * reach + 1) {
  const Period& period = residual.period;
  FftCache& ffts = period.recording.ffts;
  const Index count = period.length + 2 * reach;
  const Index size = transform_length(count);
  const Index half = size / 2;
  const PulseWeights weights(period, track);
  const std::vector<PulseGroup> groups = group_pulses(
      period, track, weights, with_pulses ? LagSums::kMostGroups : 1, LagSums::kMostGroups);
  const CpuFft& fft = ffts.plan(size);
  const bool shares_code = period.train.has_one_code;
  const std::vector<Complex64> shared_code = fft.bins_of({period.code(0), period.length});
  const Index lags = length_of(usable);
  // The first sums are the spectrum of the profile, and the others the pulses' own powers.
  const auto add = [&](const Stack& stack, Complex128* sums) {
    const std::vector<Complex64> own_code =
        shares_code ? std::vector<Complex64>() : fft.bins_of({stack.code, period.length});
    const Complex64* code = (shares_code ? shared_code : own_code).data();
    std::vector<Complex64> bins = fft.bins_of({stack.samples - reach, count});
    const double fraction = stack.group.delay_of(track) - real(stack.group.origin);
    PhaseRamp ramp;
    const Complex64* shift = ramp.of(-fraction / real(size), 0, -real(half), size);
    add_products(bins.data(), code, shift + half, half, sums);
    add_products(&bins[half], code + half, shift, half, sums + half);
    for (Index i = 0; stack.pulses.begin == 0 && i < lags; ++i) {
      const Range under = shifted({0, period.length}, stack.group.origin + i - reach);
      usable[i] = static_cast<float>(real(stack.row.usable_in(under)) / real(period.length));
    }
    if (!with_pulses) return;
    const std::vector<float> powers = lag_powers(std::move(bins), lags, ffts);
    const double scale = real(period.pulses()) / real(stack.pulses.size());
    for (Index i = 0; i < lags; ++i) sums[size + i].re += powers[i] * scale;
  };
  const std::vector<Complex128> sums = sum_over_stacks(
      residual, {track, track, weights, groups, reach}, size + (with_pulses ? lags : 0), add);
  std::vector<Complex64> total(size);
  for (Index k = 0; k < size; ++k) total[k] = narrowed(sums[k]);
  coherent = lag_powers(std::move(total), lags, ffts);
  for (Index i = size; i < length_of(sums); ++i) by_pulse.push_back(static_cast<float>(sums[i].re));
}

Index ridge_reach(const Waveform& waveform) {
  const double samples = (kRidgeGuard + kRidgeLengths.back()) * waveform.resolution;
  return std::min<Index>(std::llround(samples), kLongestProfile);
}

Ridge ridge_at(Residual& residual, const Track& track, double noise, double threshold) {
  const Period& period = residual.period;
  const double resolution = period.waveform->resolution;
  const Index reach = ridge_reach(*period.waveform);
  const RangeProfile profile(residual, track, reach, false);
  // Noise that is higher at those ranges is so on every line, and the farthest one shows that.
  Track opposite = track;
  std::optional<RangeProfile> elsewhere;
  double gain = 1;
  const auto noise_in = [&](Range lags) {
    if (period.pulses() < 3) return noise;
    if (!elsewhere) {
      opposite.receive_at(track.received_at(0) + 0.5 * real(period.pulses() - 1) /
                                                     (period.times.back() - period.times.front()));
      elsewhere.emplace(residual, opposite, reach, false);
      gain = PulseWeights(period, track).noise_gain / PulseWeights(period, opposite).noise_gain;
    }
    std::vector<float> powers = powers_at(*elsewhere, shifted(lags, reach));
    if (powers.empty()) return noise;
    return std::max(noise, quantile_of(powers, 0.9) / std::numbers::ln10 * gain);
  };
  Ridge highest;
  const Index guard = std::llround(kRidgeGuard * resolution) + 1;
  for (const double length : kRidgeLengths) {
    const Index end = std::min<Index>(reach + 1, guard + std::llround(length * resolution));
    for (const Range lags : {Range{1 - end, 1 - guard}, Range{guard, end}}) {
      const std::vector<float> powers = powers_at(profile, shifted(lags, reach));
      const double values = real(length_of(powers)) / resolution;
      if (ridge_in(powers, values, noise, threshold).needed <= highest.needed) continue;
      const Ridge ridge = ridge_in(powers, values, noise_in(lags), threshold);
      if (ridge.needed > highest.needed) highest = ridge;
    }
  }
  return highest;
}

}  // namespace gpuproc::detect
