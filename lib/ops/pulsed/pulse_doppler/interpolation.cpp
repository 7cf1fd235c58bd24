#include "ops/pulsed/pulse_doppler/interpolation.hpp"

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/detection/receiver.hpp"

namespace gpuproc::detect {
namespace {

constexpr Index kNodesEachSide = 8;
/// As shares of the peak. The window is known, but the receiver's filter is not.
constexpr double kDoubtOfWindow = 0.01;
constexpr double kDoubtOfReceiver = 0.05;

Complex128 ratio_of(Complex128 one, Complex128 other) {
  return one * conj(other) * (1 / power(other));
}

/// The correlations of two codes at whole lags, each taken once.
class CodeCorrelation {
 public:
  CodeCorrelation(const Complex64* sent, const std::vector<Complex64>& filter)
      : sent_(sent), filter_(filter) {}

  Complex128 at(Index lag) {
    const auto [known, is_new] = sums_.try_emplace(lag);
    if (const Index count = length_of(filter_) - std::abs(lag); is_new && count > 0) {
      known->second =
          inner_product(sent_ + std::max<Index>(lag, 0), &filter_[std::max<Index>(-lag, 0)], count);
    }
    return known->second;
  }

 private:
  const Complex64* sent_;
  const std::vector<Complex64>& filter_;
  std::map<Index, Complex128> sums_;
};

}  // namespace

Interpolator::Interpolator(const std::vector<Response>& to_target, const Response& to_noise,
                           std::array<double, 2> sides, double reach, double doubt)
    : step_(reach / real(kNodesEachSide)), doubt_(doubt) {
  for (const Response& response : to_target) add_nodes(response, to_noise, sides);
}

void Interpolator::add_nodes(const Response& to_target, const Response& to_noise,
                             std::array<double, 2> sides) {
  const auto correlation = [&, all = to_noise(0)](double apart) {
    return ratio_of(to_noise(apart), all);
  };
  const std::array with_middle{correlation(sides[0]), correlation(sides[1])};
  const Complex128 across = correlation(sides[1] - sides[0]);
  const double peak = power(to_target(0));
  for (Index i = -kNodesEachSide; i <= kNodesEachSide; ++i) {
    Node node{.offset = step_ * real(i)};
    const Complex128 own = to_target(-node.offset);
    node.gain = power(own) / peak;
    if (!(node.gain > 0.1)) continue;
    std::array<Complex128, 2> k{};
    for (const int side : {0, 1}) {
      k[side] = ratio_of(to_target(sides[side] - node.offset), own);
      node.shares[side] = std::sqrt(power(k[side]));
      node.noises[side] = 1 + power(k[side]) - 2 * (conj(k[side]) * with_middle[side]).re;
    }
    const Complex128 common =
        across - conj(k[0]) * with_middle[1] - k[1] * conj(with_middle[0]) + k[1] * conj(k[0]);
    node.common_noise = (common * conj(k[1]) * k[0]).re;
    nodes_.push_back(node);
  }
}

Interpolator::Place Interpolator::place_of(double snr, std::array<double, 2> shares) const {
  double all = 0;
  Place mean{};
  for (const Node& node : nodes_) {
    std::array<double, 2> expected{};
    std::array<double, 2> miss{};
    std::array<double, 2> variance{};
    for (const int side : {0, 1}) {
      // Noise lifts a small amplitude.
      const double noise = node.noises[side] / snr;
      expected[side] = std::sqrt(node.shares[side] * node.shares[side] + 0.65 * noise + 1e-12);
      miss[side] = shares[side] - expected[side];
      variance[side] = noise / 2 + doubt_ * doubt_;
    }
    const double common = node.common_noise / snr / 2 / (expected[0] * expected[1]);
    const double volume = variance[0] * variance[1] - common * common;
    const double distance = variance[1] * miss[0] * miss[0] + variance[0] * miss[1] * miss[1] -
                            2 * common * miss[0] * miss[1];
    const double weight = std::exp(std::max(-distance / volume / 2, -200.0)) / std::sqrt(volume);
    all += weight;
    mean = {mean.offset + weight * node.offset, mean.error + weight * node.offset * node.offset,
            mean.gain + weight * node.gain};
  }
  const double offset = mean.offset / all;
  const double variance = std::max(mean.error / all - offset * offset, step_ * step_ / 12);
  // 68% lie within 1 standard deviation of a normal distribution, and 1.18 of an even one.
  return {offset, 1.1 * std::sqrt(variance), mean.gain / all};
}

const Interpolator& MapInterpolators::along_lines() {
  if (along_lines_) return *along_lines_;
  // Near the target, the phase hardly turns within a small part of the period.
  constexpr Index kMostParts = 32;
  const Range pulses{0, period_.scheduled.size()};
  const Index parts = std::min(kMostParts, pulses.size());
  const auto response_of = [&](bool squares) {
    std::vector<std::array<double, 2>> terms;
    for (Index i = 0; i < parts; ++i) {
      const Range part = share(pulses, parts, i);
      double sum = 0;
      for (const double weight : std::span(period_.taper.weights).subspan(part.begin, part.size()))
        sum += squares ? weight * weight : weight;
      terms.push_back({sum, real(part.begin + part.end - 1) / real(2 * *options_.nfft)});
    }
    return [terms](double lines) {
      Complex128 sum{};
      for (const auto [weight, time] : terms) sum = sum + turned(-lines * time) * weight;
      return sum;
    };
  };
  return along_lines_.emplace(std::vector<Interpolator::Response>{response_of(false)},
                              response_of(true), std::array{-1.0, 1.0},
                              0.8 * real(*options_.nfft) / real(pulses.size()), kDoubtOfWindow);
}

const Interpolator& MapInterpolators::along_gates(Index before, Index after) {
  if (const auto known = along_gates_.find({before, after}); known != along_gates_.end())
    return known->second;
  const Complex64* code = period_.code(0);
  std::vector<Complex64> filter(code, code + period_.length);
  const std::vector<float> window = window_weights(options_.range_window, period_.length);
  for (std::size_t j = 0; j < window.size(); ++j) filter[j] = filter[j] * window[j];
  CodeCorrelation of_echo(code, filter);
  CodeCorrelation of_noise(filter.data(), filter);
  std::vector<Interpolator::Response> to_target;
  for (const Index receiver : {kPlainResponse, kSharingResponse}) {
    to_target.emplace_back([&of_echo, receiver](double samples) {
      const Taps taps = taps_of(receiver, -samples);
      Complex128 sum{};
      for (Index k = 0; k < kTaps; ++k) sum = sum + of_echo.at(-taps.first - k) * taps.weights[k];
      return sum;
    });
  }
  const auto to_noise = [&](double samples) { return of_noise.at(std::llround(samples)); };
  const double reach =
      0.65 * std::max(period_.waveform->resolution, 1.0) * (window.empty() ? 1 : 1.5);
  return along_gates_
      .try_emplace({before, after}, to_target, to_noise, std::array{-real(before), real(after)},
                   reach, kDoubtOfReceiver)
      .first->second;
}

}  // namespace gpuproc::detect
