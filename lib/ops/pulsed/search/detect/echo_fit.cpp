#include "ops/pulsed/search/detect/echo_fit.hpp"

#include <Eigen/Cholesky>
#include <array>
#include <complex>

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/search/threshold.hpp"

namespace gpuproc::detect {
namespace {

/// Shorter codes have too few samples to spare for an amplitude in each pulse, or for side delays.
constexpr Index kShortestFading = 8;
constexpr Index kShortestWithSides = 16;
/// With fewer samples than this in all, those beside the echo help to measure the noise.
constexpr Index kFewestNoiseSamples = 32;

/// Of the replica one sample early, on time and one sample late.
using Amplitudes = std::array<Complex128, 3>;

Echo echo_of(MatchedFilter& filter, const std::vector<Amplitudes>& amplitudes) {
  const Period& period = filter.period;
  const Index width = period.length + 2 * Echo::kSkirt;
  Echo echo{.samples = std::vector<Complex64>(period.pulses() * width)};
  for (Index pulse = 0; pulse < period.pulses(); ++pulse) {
    echo.delays.push_back(filter.track().delay_of(period, pulse) - Echo::kSkirt);
    const Complex64* replica = filter.replica(pulse);
    for (Index side = 0; side < 3; ++side) {
      const Complex64 amplitude = narrowed(amplitudes[pulse][side]);
      if (amplitude.re == 0 && amplitude.im == 0) continue;
      Complex64* out = &echo.samples[pulse * width + side];
      for (Index j = 0; j < period.length; ++j) out[j] = out[j] + replica[j] * amplitude;
    }
  }
  return echo;
}

/// Fits one pulse's three amplitudes by least squares. Returns the power that the two sides
/// explain.
double fit_sides(MatchedFilter& filter, Index pulse, Amplitudes& amplitudes) {
  const Index length = filter.period.length;
  const Complex64* replica = filter.replica(pulse);
  const auto correlate = [replica](const Complex64* samples, Index count) {
    const Complex128 sum = inner_product(samples, replica, count);
    return std::complex(sum.re, sum.im);
  };
  const auto lag = [&](Index samples) { return correlate(replica + samples, length - samples); };
  const auto echo = [&](Index shift) { return correlate(filter.samples(pulse) + shift, length); };
  // The unknowns are on time, early and late. The factorisation reads only the lower triangle.
  const double energy = lag(0).real();
  const std::complex<double> next = lag(1);
  const Eigen::LLT<Eigen::Matrix3cd> normal(
      Eigen::Matrix3cd{{energy, 0, 0}, {std::conj(next), energy, 0}, {next, lag(2), energy}});
  // A very smooth code is the same a sample later, so its sides cannot be told from its centre.
  const double least_pivot = normal.matrixLLT().diagonal().cwiseAbs2().minCoeff();
  if (normal.info() != Eigen::Success || !(least_pivot > 1e-5 * energy)) return 0;
  const Eigen::Vector3cd whitened =
      normal.matrixL().solve(Eigen::Vector3cd(echo(0), echo(-1), echo(1)));
  const Eigen::Vector3cd fitted = normal.matrixU().solve(whitened);
  const auto amplitude = [&](int i) { return Complex128{fitted[i].real(), fitted[i].imag()}; };
  amplitudes = {amplitude(1), amplitude(0), amplitude(2)};
  return whitened.tail<2>().squaredNorm();
}

/// From sums over stretches of code with these energies, to which `fitted` amplitudes were fitted.
Noise noise_in(const std::vector<Complex128>& sums, const std::vector<double>& energies,
               double fitted) {
  double total = 0;
  double energy = 0;
  double squares = 0;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    total += power(sums[i]);
    energy += energies[i];
    squares += energies[i] * energies[i];
  }
  const double count = energy * energy / squares;
  const double left = std::max(count - fitted, 0.0);
  return {left > 0 ? total / energy * count / left : 0, left};
}

/// The same after adding each `run` neighbours, and with `across` after adding all pulses too.
Noise noise_in_merged(const Segments& fine, Index run, bool across, double fitted) {
  const Index per_pulse = divide_up(fine.per_pulse, run);
  const Index count = across ? per_pulse : length_of(fine.sums) / fine.per_pulse * per_pulse;
  std::vector<Complex128> sums(count);
  std::vector<double> energies(count);
  for (Index i = 0; i < length_of(fine.sums); ++i) {
    const Index to = (across ? 0 : i / fine.per_pulse * per_pulse) + i % fine.per_pulse / run;
    sums[to] = sums[to] + fine.sums[i];
    energies[to] += fine.energies[i];
  }
  return noise_in(sums, energies, fitted);
}

/// Pools `noise` with the samples just before and after the echo.
Noise with_neighbours(Noise noise, MatchedFilter& filter) {
  const Period& period = filter.period;
  const Index each_side =
      divide_up(kFewestNoiseSamples - period.pulses() * period.length, 2 * period.pulses());
  double total = noise.power * noise.samples;
  const Track own = filter.track();
  for (Index step = 1; step <= each_side; ++step) {
    for (const Index delay : {-step - Echo::kSkirt, period.length - 1 + step + Echo::kSkirt}) {
      filter.follow({own.delay + static_cast<double>(delay), own.frequency, own.chirp, own.walks});
      for (Index pulse = 0; pulse < period.pulses(); ++pulse) {
        const double sample = power(widened(*filter.samples(pulse)));
        total += sample;
        noise.samples += sample > 0 ? 1 : 0;  // Outside the recording, it reads as zero.
      }
    }
  }
  filter.follow(own);
  return {total / std::max(noise.samples, 1.0), noise.samples};
}

/// Many short segments measure white noise well. Scatter from other ranges is stronger near its own
/// Doppler shift, which only segments of several bauds show. With one code for all pulses, another
/// target's sidelobe adds up from pulse to pulse, which only their sum shows. Those two estimates
/// are rougher, so each counts only if it is significantly higher.
Noise measure_noise(MatchedFilter& filter, const Echo& echo, double fitted_per_pulse) {
  const Period& period = filter.period;
  const Segments fine =
      filter.segments(std::max<Index>(64, divide_up(1024, period.pulses())), &echo);
  const double fitted = fitted_per_pulse * static_cast<double>(period.pulses());
  Noise noise = noise_in(fine.sums, fine.energies, fitted);
  if (period.pulses() * period.length < kFewestNoiseSamples) return with_neighbours(noise, filter);

  const auto excess_of = [&noise](Noise rough, double sigmas) {
    constexpr double kFewest = 7;
    if (rough.samples < kFewest) return 0.0;
    return rough.power - noise.power * (1 + sigmas / std::sqrt(rough.samples));
  };
  const auto bauds_per_segment =
      static_cast<double>(period.length) / static_cast<double>(fine.per_pulse) / period.resolution;
  const Index run = std::min<Index>(std::llround(4 / bauds_per_segment), fine.per_pulse / 16);
  if (run > 1) {
    const Noise coloured = noise_in_merged(fine, run, false, fitted);
    // A random code's far sidelobes bring about as much scatter again. No segment shows that half,
    // so the estimate is worth fewer samples.
    const double scatter = excess_of(coloured, 2.5);
    if (scatter > 0) noise = {coloured.power + scatter, coloured.samples / 2};
  }
  if (period.pulses() == 1) return noise;
  const Noise repeated = noise_in_merged(fine, 1, true, 1);
  return excess_of(repeated, 5) > 0 ? repeated : noise;
}

}  // namespace

EchoFit fit_echo(MatchedFilter& filter) {
  const Period& period = filter.period;
  const auto pulses = static_cast<double>(period.pulses());
  const Segments whole = filter.segments(1);
  const Complex128 total = whole.total();
  const bool fades = period.length >= kShortestFading;
  std::vector<Amplitudes> amplitudes(period.pulses());
  for (Index pulse = 0; pulse < period.pulses(); ++pulse) {
    const double energy = whole.energies[pulse];
    amplitudes[pulse][1] = fades && energy > 0 ? whole.sums[pulse] * (1 / energy) : total;
  }
  EchoFit fit{echo_of(filter, amplitudes), power(total)};
  fit.noise = measure_noise(filter, fit.echo, fades ? 1 : 1 / pulses);
  if (period.length < kShortestWithSides) return fit;

  double explained = 0;
  for (Index pulse = 0; pulse < period.pulses(); ++pulse)
    explained += fit_sides(filter, pulse, amplitudes[pulse]);
  const double by_chance = rarely_exceeded_sum(2 * pulses);
  if (explained < by_chance * fit.noise.power / 4)
    return fit;  // The sides were part of that noise.
  EchoFit wider{echo_of(filter, amplitudes), fit.power};
  wider.noise = measure_noise(filter, wider.echo, period.length <= 1024 / period.pulses() ? 3 : 1);
  return explained > by_chance * wider.noise.power ? wider : fit;
}

}  // namespace gpuproc::detect
