#include "ops/pulsed/pulse_doppler/interpolation.hpp"

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/detection/likelihood.hpp"
#include "ops/pulsed/detection/receiver.hpp"

namespace gpuproc::detect {
namespace {

/// The window is known, but the receiver's filter is not.
constexpr Interpolator::Detail kOfWindow{.nodes_each_side = 8, .doubt = 0.01};
constexpr Interpolator::Detail kOfReceiver{.nodes_each_side = 8, .doubt = 0.05};

Complex128 ratio_of(Complex128 one, Complex128 other) {
  return one * conj(other) * (1 / power(other));
}

/// The correlations of pairs of codes at the whole lags from -reach to reach, summed.
class CodeCorrelation {
 public:
  explicit CodeCorrelation(Index reach) : reach_(reach), sums_(2 * reach + 1) {}

  void add(const std::vector<Complex64>& sent, const std::vector<Complex64>& filter) {
    const Index reach = std::min(reach_, length_of(filter) - 1);
    const bool is_symmetric = &sent == &filter;
    for (Index lag = is_symmetric ? 0 : -reach; lag <= reach; ++lag) {
      const Complex128 term =
          inner_product(&sent[std::max<Index>(lag, 0)], &filter[std::max<Index>(-lag, 0)],
                        length_of(filter) - std::abs(lag));
      sums_[reach_ + lag] = sums_[reach_ + lag] + term;
      if (is_symmetric && lag > 0) sums_[reach_ - lag] = sums_[reach_ - lag] + conj(term);
    }
  }

  [[nodiscard]] Complex128 at(Index lag) const {
    return std::abs(lag) > reach_ ? Complex128{} : sums_[reach_ + lag];
  }

  /// At any distance, for an echo that has passed this `receiver`.
  [[nodiscard]] Complex128 behind(Index receiver, double samples) const {
    const Taps taps = taps_of(receiver, -samples);
    Complex128 sum{};
    for (Index k = 0; k < kTaps; ++k) sum = sum + at(-taps.first - k) * taps.weights[k];
    return sum;
  }

 private:
  Index reach_;
  std::vector<Complex128> sums_;
};

using Code = std::vector<Complex64>;

/// Calls visit(a code, the map's filter for it) for up to `count` codes from all over the period.
void for_some_codes(const Period& period, const PulseDopplerOptions& options, Index count,
                    const std::function<void(const Code&, const Code&)>& visit) {
  const std::vector<float> window = options.range_weights(period.length);
  count = period.train.has_one_code ? 1 : std::min(count, period.pulses());
  for (Index i = 0; i < count; ++i) {
    const Index pulse = (2 * i + 1) * period.pulses() / (2 * count);
    const Code code = period.copy_of_codes({pulse, pulse + 1});
    Code filter = code;
    for (std::size_t j = 0; j < window.size(); ++j) filter[j] = filter[j] * window[j];
    visit(code, filter);
  }
}

/// For a target whose phase turns by Mismatch::kMostTurns within a code.
Mismatch measure_mismatch(const Period& period, const PulseDopplerOptions& options) {
  const Index length = period.length;
  const double reach = period.waveform->resolution / 2;
  CodeCorrelation moving(std::min<Index>(std::llround(reach) + kHalfTaps + 1, length - 1));
  double at_rest = 0;
  PhaseRamp ramp;
  Code echo(length);
  for_some_codes(period, options, std::clamp<Index>(8 * kKiB / length, 1, 32),
                 [&](const Code& code, const Code& filter) {
                   const Complex64* phases = ramp.of(Mismatch::kMostTurns / real(length), 0,
                                                     -real(length - 1) / 2, length);
                   multiply_series(code.data(), phases, length, echo.data());
                   moving.add(echo, filter);
                   at_rest += inner_product(code.data(), filter.data(), length).re;
                 });
  // The summit is found as closely as that of a target of this many noise powers.
  constexpr double kSnr = 1e4;
  const auto merit = [&](double samples) {
    return kSnr * power(moving.behind(kPlainResponse, samples)) / (at_rest * at_rest);
  };
  const Node peak = summit_near(merit, 0, reach / 2, {-reach, reach});
  return {peak.at, peak.merit / kSnr};
}

}  // namespace

MapResponses line_responses(const Period& period, const PulseDopplerOptions& options) {
  // Near the target, the phase hardly turns within a small part of the period.
  constexpr Index kMostParts = 32;
  const Range pulses{0, period.scheduled.size()};
  const Index parts = std::min(kMostParts, pulses.size());
  const auto response_of = [&](bool squares) {
    std::vector<std::array<double, 2>> terms;
    for (Index i = 0; i < parts; ++i) {
      const Range part = share(pulses, parts, i);
      double sum = 0;
      for (const double weight : std::span(period.taper.weights).subspan(part.begin, part.size()))
        sum += squares ? weight * weight : weight;
      terms.push_back({sum, real(part.begin + part.end - 1) / real(2 * *options.nfft)});
    }
    return [terms](double lines) {
      Complex128 sum{};
      for (const auto [weight, time] : terms) sum = sum + turned(-lines * time) * weight;
      return sum;
    };
  };
  return {{response_of(false)}, response_of(true), 0.8 * real(*options.nfft) / real(pulses.size())};
}

MapResponses gate_responses(const Period& period, const PulseDopplerOptions& options,
                            Index receivers, Index farthest, Index codes) {
  const bool is_plain = options.range_window.value_or(Window::rect) == Window::rect;
  const double widening = is_plain ? 1 : 1.5;
  MapResponses responses{.reach = 0.65 * std::max(period.waveform->resolution, 1.0) * widening};
  const auto within_code = [&](Index lag) { return std::min(lag, period.length - 1); };
  const Index echo_reach = within_code(farthest + std::llround(responses.reach) + kHalfTaps + 1);
  const Index noise_reach = within_code(2 * farthest);
  // Without a window, each filter is its code, and one correlation serves for both.
  const auto of_noise =
      std::make_shared<CodeCorrelation>(is_plain ? std::max(echo_reach, noise_reach) : noise_reach);
  const auto of_echo = is_plain ? of_noise : std::make_shared<CodeCorrelation>(echo_reach);
  for_some_codes(period, options, codes, [&](const Code& code, const Code& filter) {
    if (!is_plain) of_echo->add(code, filter);
    of_noise->add(filter, filter);
  });
  for (Index receiver = 0; receiver < receivers; ++receiver) {
    responses.to_target.emplace_back(
        [of_echo, receiver](double samples) { return of_echo->behind(receiver, samples); });
  }
  responses.to_noise = [of_noise](double samples) { return of_noise->at(std::llround(samples)); };
  return responses;
}

Interpolator::Interpolator(const MapResponses& responses, std::array<double, 2> sides,
                           Detail detail)
    : detail_(detail), step_(responses.reach / real(detail.nodes_each_side)) {
  for (Index i = 0; i < length_of(responses.to_target); ++i) add_nodes(responses, i, sides);
}

void Interpolator::add_nodes(const MapResponses& responses, Index response,
                             std::array<double, 2> sides) {
  const Response& to_target = responses.to_target[response];
  const Response& to_noise = responses.to_noise;
  const auto correlation = [&, all = to_noise(0)](double apart) {
    return ratio_of(to_noise(apart), all);
  };
  const std::array with_middle{correlation(sides[0]), correlation(sides[1])};
  const Complex128 across = correlation(sides[1] - sides[0]);
  const double peak = power(to_target(0));
  for (Index i = -detail_.nodes_each_side; i <= detail_.nodes_each_side; ++i) {
    Node node{.response = response, .offset = step_ * real(i)};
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
  double heaviest = 0;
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
      variance[side] = noise / 2 + detail_.doubt * detail_.doubt;
    }
    const double common = node.common_noise / snr / 2 / (expected[0] * expected[1]);
    const double volume = variance[0] * variance[1] - common * common;
    const double distance = variance[1] * miss[0] * miss[0] + variance[0] * miss[1] * miss[1] -
                            2 * common * miss[0] * miss[1];
    const double weight = std::exp(std::max(-distance / volume / 2, -200.0)) / std::sqrt(volume);
    all += weight;
    mean = {mean.offset + weight * node.offset, mean.error + weight * node.offset * node.offset,
            mean.gain + weight * node.gain, weight > heaviest ? node.response : mean.response};
    heaviest = std::max(heaviest, weight);
  }
  const double offset = mean.offset / all;
  const double variance = std::max(mean.error / all - offset * offset, step_ * step_ / 12);
  // 68% lie within 1 standard deviation of a normal distribution, and 1.18 of an even one.
  return {offset, 1.1 * std::sqrt(variance), mean.gain / all, mean.response};
}

const Interpolator& MapInterpolators::along_lines() {
  if (!along_lines_)
    along_lines_.emplace(line_responses(period_, options_), std::array{-1.0, 1.0}, kOfWindow);
  return *along_lines_;
}

const Interpolator& MapInterpolators::along_gates(Index before, Index after) {
  if (const auto known = along_gates_.find({before, after}); known != along_gates_.end())
    return known->second;
  const MapResponses responses =
      gate_responses(period_, options_, kSharingResponse + 1, std::max(before, after));
  return along_gates_
      .try_emplace({before, after}, responses, std::array{-real(before), real(after)}, kOfReceiver)
      .first->second;
}

Mismatch MapInterpolators::mismatch_at(double frequency) {
  const double coupling = period_.waveform->coupling;
  const double share = frequency * real(period_.length) / Mismatch::kMostTurns;
  constexpr double kLeastShare = 0.04;  // The peak then moves by a hundredth of its width at most.
  if (coupling != 0 || std::abs(share) < kLeastShare) return {-coupling * frequency, 1};
  if (!mismatch_) mismatch_ = measure_mismatch(period_, options_);
  return {mismatch_->shift * share, std::pow(mismatch_->gain, share * share)};
}

}  // namespace gpuproc::detect
