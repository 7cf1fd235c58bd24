#include "ops/pulsed/pulse_doppler/line_values.hpp"

namespace gpuproc::detect {

LineValues::LineValues(const Period& period, const PulseDopplerOptions& options,
                       const MapResponses& gates)
    : waveform_(period.waveform), spacing_(real(options.lag_gates * period.train.windows->step())) {
  const double scale = 1 / gates.to_noise(0).re;
  for (Index i = 0; i < kPaddedLags * kPaddedLags; ++i)
    overlaps_.push_back(gates.to_noise(real(i / kPaddedLags - i % kPaddedLags) * spacing_) * scale);
  std::array<double, 2> weights{};
  for (Index pulse = 0; pulse < period.pulses(); ++pulse) {
    const Index half = pulse < period.pulses() / 2 ? 0 : 1;
    const double weight = period.taper.weights[pulse];
    weights[half] += weight;
    middles_[half] += weight * period.times[pulse];
    duration_ += weight * period.times[pulse] * period.times[pulse];
  }
  middles_ = {middles_[0] / weights[0], middles_[1] / weights[1]};
  duration_ = std::sqrt(duration_ / (weights[0] + weights[1]));
}

LineValues::Sums LineValues::sums_of(const DetectedCell& cell, Range halves) {
  Sums sums{};
  for (Index i = halves.begin * Surroundings::kLags; i < halves.end * Surroundings::kLags; ++i) {
    Complex128& sum = sums[kMargin + i % Surroundings::kLags];
    sum = sum + widened(cell.values[i]);
  }
  return sums;
}

double LineValues::power_of(const Sums& sums, Arrival arrival) const {
  const double lags = arrival.delay / spacing_;
  if (std::abs(lags) >= kMargin) return 0;
  // The responses are filters of single samples.
  return Match::of(sums.data(), overlaps_.data(), kPaddedLags,
                   spacing_ == 1 ? arrival.response : kPlainResponse, real(kPaddedLags / 2) + lags)
      .power();
}

/// Noise that has passed the same filter is as much stronger behind the response as the echo is.
double LineValues::noise_behind(const DetectedCell& cell, Arrival arrival) const {
  const Sums sums = sums_of(cell, {0, 2});
  return cell.surroundings.noise *
         std::fmax(1, power_of(sums, arrival) / power_of(sums, {kPlainResponse, arrival.delay}));
}

Interpolator::Place LineValues::place_of(const DetectedCell& cell) const {
  const Sums sums = sums_of(cell, {0, 2});
  const Arrival best = find_arrival(
      *waveform_,
      [&](Arrival arrival) { return power_of(sums, arrival) / cell.surroundings.noise; },
      {kPlainResponse, 0});
  const double noise = noise_behind(cell, best);
  const auto merit = [&](double delay) { return power_of(sums, {best.response, delay}) / noise; };
  return {best.delay, deviation_of_delay(*waveform_, merit, best.delay),
          cell.power / power_of(sums, {kPlainResponse, best.delay}), best.response};
}

std::optional<bool> LineValues::walks_at(double rate, const DetectedCell& cell,
                                         const Interpolator::Place& place) const {
  // Two halves show two thirds of what a fit sees of a drift, and that takes one that gains ten
  // noise powers. The true rate loses this many once in 200 times.
  constexpr double kMostLoss = 4;
  const std::array halves{sums_of(cell, {0, 1}), sums_of(cell, {1, 2})};
  const double noise = noise_behind(cell, {place.response, place.offset}) / 2;
  const auto merit = [&](double tried) {
    return (power_of(halves[0], {place.response, place.offset + tried * middles_[0]}) +
            power_of(halves[1], {place.response, place.offset + tried * middles_[1]})) /
           noise;
  };
  const double most = waveform_->resolution / (middles_[1] - middles_[0]);
  const double best = summit_near(merit, rate, most / 8, {-most, most}).merit;
  const double loss = best - merit(rate);
  if (loss < kMostLoss) return true;
  if (loss >= 3 * kMostLoss && best - merit(0) < kMostLoss) return false;
  return std::nullopt;
}

}  // namespace gpuproc::detect
