#include "ops/pulsed/detection/profile.hpp"

#include <numbers>

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/detection/lag_sums.hpp"

namespace gpuproc::detect {
namespace {

/// In resolutions. A ridge may be short, and a long one shows how heavy its tail is.
constexpr std::array kRidgeLengths{12.0, 36.0, 108.0};
constexpr double kRidgeGuard = 2;

/// Adds the powers of the inverse transform, of which `conjugate` is the conjugate spectrum.
void add_powers(std::vector<Complex64> conjugate, double scale, FftCache& ffts,
                std::vector<float>& powers) {
  scale /= std::pow(real(length_of(conjugate)), 2);
  const std::vector<Complex64> lags = ffts.transform(std::move(conjugate));
  for (std::size_t i = 0; i < powers.size(); ++i)
    powers[i] += static_cast<float>(power(widened(lags[i])) * scale);
}

/// Those at these `places` that have enough usable samples, as if they had all.
std::vector<float> powers_at(const RangeProfile& profile, Range places) {
  std::vector<float> powers;
  for (Index place = places.begin; place < places.end; ++place) {
    if (profile.usable[place] >= 0.5F)
      powers.push_back(profile.coherent[place] / profile.usable[place]);
  }
  return powers;
}

double quantile_of(std::vector<float>& values, double share) {
  const auto place = values.begin() + static_cast<Index>(share * real(length_of(values)));
  std::ranges::nth_element(values, place);
  return *place;
}

/// From the powers on one side of a target, of which `values` are independent. The tail is that of
/// a Weibull distribution through two quantiles.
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

}  // namespace

RangeProfile::RangeProfile(Residual& residual, const Track& track, Index reach, bool with_pulses)
    : coherent(2 * reach + 1), by_pulse(with_pulses ? coherent.size() : 0) {
  const Period& period = residual.period;
  FftCache& ffts = period.recording.ffts;
  const Index count = period.length + 2 * reach;
  const Index size = transform_length(count);
  const Index half = size / 2;
  const PulseWeights weights(period, track);
  const std::vector<PulseGroup> groups = group_pulses(
      period, track, weights, with_pulses ? LagSums::kMostGroups : 1, LagSums::kMostGroups);
  const double stacks = real(period.train.has_one_code ? length_of(groups) : period.pulses());
  const auto spectrum_of = [&](const Complex64* samples, Index length) {
    std::vector<Complex64> series(size);
    std::copy_n(samples, length, series.begin());
    return ffts.transform(std::move(series));
  };
  std::vector<Complex64> code;
  std::vector<Complex64> total(size);
  PhaseRamp ramp;
  for_each_stack(residual, track, track, weights, groups, reach, [&](const Stack& stack) {
    const PulseGroup& group = groups[stack.group];
    if (code.empty() || !period.train.has_one_code) code = spectrum_of(stack.code, period.length);
    std::vector<Complex64> bins = spectrum_of(stack.samples - reach, count);
    const double fraction = group.delay_of(track) - real(group.origin);
    const Complex64* shift = ramp.of(-fraction / real(size), 0, -real(half), size);
    for (Index k = 0; k < size; ++k)
      bins[k] = conj(bins[k]) * code[k] * shift[k < half ? k + half : k - half];
    add_scaled(bins.data(), {1, 0}, size, total.data());
    if (with_pulses) add_powers(std::move(bins), stacks, ffts, by_pulse);
    for (Index lag = -reach; lag <= reach && length_of(usable) <= 2 * reach; ++lag) {
      const Index samples = stack.row.usable_in(shifted({0, period.length}, group.origin + lag));
      usable.push_back(static_cast<float>(real(samples) / real(period.length)));
    }
  });
  add_powers(std::move(total), 1, ffts, coherent);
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
