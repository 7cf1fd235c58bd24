#include "ops/pulsed/pulse_doppler/tone.hpp"

#include <cmath>

#include "kernels/fft/cpu_fft.hpp"
#include "ops/pulsed/detection/series.hpp"

namespace gpuproc::detect {
namespace {

constexpr Index kToneNodes = 64;  // On either side of the bin.

/// The transform of `window`, or of its squares, at this many turns a sample.
Complex128 transform_at(std::span<const float> window, double frequency, bool squares) {
  const Complex128 step = turned(-frequency);
  Complex128 sum{};
  for (auto weight = window.rbegin(); weight != window.rend(); ++weight)
    sum = sum * step + Complex128{double{*weight} * (squares ? *weight : 1), 0};
  return sum;
}

std::array<Complex128, 2> difference(std::array<Complex128, 2> one, std::array<Complex128, 2> other,
                                     double factor = 1) {
  return {(one[0] - other[0]) * factor, (one[1] - other[1]) * factor};
}

}  // namespace

double Tone::Node::product(std::array<Complex128, 2> one, std::array<Complex128, 2> other) const {
  return (conj(one[0]) * (other[0] * weights[0] + across * other[1]) +
          conj(one[1]) * (other[1] * weights[1] + conj(across) * other[0]))
      .re;
}

Tone::Tone(std::span<const float> window, Index nfft, Index spacing)
    : nfft_(nfft),
      step_(0.8 * real(nfft) / real(length_of(window)) / real(kToneNodes)),
      envelope_(nfft / 2 + 1) {
  const auto response = [&](double bins, bool squares) {
    return transform_at(window, bins / real(nfft), squares);
  };
  const double peak = power(response(0, false));
  const double side = real(spacing);
  const Complex128 near = response(side, true) * (1 / response(0, true).re);
  const Complex128 far = response(2 * side, true) * (1 / response(0, true).re);
  for (Index i = -kToneNodes; i <= kToneNodes; ++i) {
    const double offset = step_ * real(i);
    const Complex128 own = response(-offset, false);
    const Complex128 lower = response(-side - offset, false) * conj(own) * (1 / power(own));
    const Complex128 higher = response(side - offset, false) * conj(own) * (1 / power(own));
    // A ratio's noise is its own bin's, less that of the strongest times the ratio.
    const double first = 1 + power(lower) - 2 * (lower * near).re;
    const double second = 1 + power(higher) - 2 * (conj(higher) * near).re;
    const Complex128 common =
        conj(far) - conj(near) * conj(higher) - lower * conj(near) + lower * conj(higher);
    const double damping = 1e-4 * (first + second) + 1e-12;
    const double volume = (first + damping) * (second + damping) - power(common);
    nodes_.push_back({{lower, higher},
                      {(second + damping) / volume, (first + damping) / volume},
                      common * (-1 / volume),
                      power(own) / peak});
  }

  constexpr Index kFine = 4;
  std::vector<Complex64> padded(kFine * nfft);
  for (std::size_t j = 0; j < window.size(); ++j) padded[j].re = window[j];
  const std::vector<Complex64> bins = CpuFft(kFine * nfft)(std::move(padded));
  double highest = 0;
  for (Index k = kFine * nfft / 2; k >= 0; --k) {
    highest = std::max(highest, power(widened(bins[k])) / peak);
    // A tone may lie half a bin nearer than its strongest bin does.
    envelope_[std::min((k + kFine / 2) / kFine, nfft / 2)] = static_cast<float>(std::sqrt(highest));
  }
}

Tone::Place Tone::place_of(std::array<Complex128, 2> ratios, double snr) const {
  const auto miss_at = [&](Index i) { return difference(ratios, nodes_[i].ratios); };
  Index best = 1;
  double least = HUGE_VAL;
  for (Index i = 1; i < 2 * kToneNodes; ++i) {
    const double distance = nodes_[i].product(miss_at(i), miss_at(i)) * nodes_[i].gain;
    if (distance < least) std::tie(best, least) = std::pair(i, distance);
  }
  const Node& node = nodes_[best];
  const std::array slope =
      difference(nodes_[best + 1].ratios, nodes_[best - 1].ratios, 0.5 / step_);
  const double information = node.product(slope, slope);
  const double widest = step_ * real(kToneNodes) / 2;
  if (!(information > 0)) return {0, widest, 1};
  const double along = node.product(slope, miss_at(best));
  // What a tone does not explain, such as a second one, is as uncertain as noise.
  constexpr double kMostMisfit = 8;
  const double misfit =
      snr * (node.product(miss_at(best), miss_at(best)) - along * along / information);
  const double variance = std::max(1.0, misfit / kMostMisfit) / (2 * snr * information);
  return {step_ * real(best - kToneNodes) + std::clamp(along / information, -step_, step_),
          std::fmin(std::sqrt(variance), widest), std::max(node.gain, 0.4)};
}

double Tone::sidelobe(Index apart) const {
  const Index distance = std::abs(apart) % nfft_;
  return envelope_[std::min(distance, nfft_ - distance)];
}

}  // namespace gpuproc::detect
