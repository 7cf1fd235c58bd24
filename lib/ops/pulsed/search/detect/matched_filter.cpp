#include "ops/pulsed/search/detect/matched_filter.hpp"

#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc::detect {

Complex128 Segments::total(double by_frequency, double by_chirp) const {
  Complex128 sum{};
  for (std::size_t i = 0; i < sums.size(); ++i) {
    sum = sum + sums[i] * phasor<double>((by_chirp * times[i] - by_frequency) * times[i]);
  }
  return sum;
}

void MatchedFilter::follow(const Track& track) {
  const bool same_phase =
      !replica_.empty() && track.frequency == track_.frequency && track.chirp == track_.chirp;
  track_ = track;
  if (same_phase && !period.train.has_unusable()) return;
  replica_.resize(period.codes.size());
  // Each sample's phase is the last one's, turned; that turn changes by a constant one.
  const Complex128 change = phasor<double>(-2 * track.chirp);
  for (Index pulse = 0; pulse < period.pulses(); ++pulse) {
    const auto start = static_cast<double>(period.starts[pulse]);
    Complex128 phase = phasor<double>(track.turns(start));
    Complex128 turn = phasor<double>(track.frequency_at(start + 0.5));
    for (Index j = 0; j < period.length; ++j) {
      replica_[pulse * period.length + j] = period.code(pulse)[j] * narrowed(phase);
      phase = phase * turn;
      turn = turn * change;
    }
  }
  if (period.train.has_unusable()) keep_usable();
}

/// What is left gets an energy of 1 again, as a gate's power is normalised.
void MatchedFilter::keep_usable() {
  for (Index pulse = 0; pulse < period.pulses(); ++pulse) {
    window_.keep_usable(pulse, track_.delay_of(period, pulse), &replica_[pulse * period.length]);
  }
  const double energy = energy_of(replica_.data(), length_of(replica_));
  if (energy > 0) scale_code(replica_.data(), 1 / std::sqrt(energy), false, length_of(replica_));
}

Complex128 MatchedFilter::correlate(Index pulse, Index delay) {
  return inner_product(window_.at(pulse, delay), replica(pulse), period.length);
}

Segments MatchedFilter::segments(Index per_pulse, const Echo* removed) {
  const Index length = period.length;
  Segments made{.per_pulse = std::min(per_pulse, length)};
  std::vector<Complex64> rest(removed != nullptr ? length : 0);
  for (Index pulse = 0; pulse < period.pulses(); ++pulse) {
    const Complex64* received = samples(pulse);
    if (removed != nullptr) {
      const Complex64* echo = &removed->samples[pulse * (length + 2 * Echo::kSkirt) + Echo::kSkirt];
      for (Index j = 0; j < length; ++j) rest[j] = received[j] - echo[j];
      received = rest.data();
    }
    for (Index i = 0; i < made.per_pulse; ++i) {
      const Range part{i * length / made.per_pulse, (i + 1) * length / made.per_pulse};
      const Complex64* code = replica(pulse) + part.begin;
      made.sums.push_back(inner_product(received + part.begin, code, part.size()));
      made.energies.push_back(inner_product(code, code, part.size()).re);
      made.times.push_back(
          static_cast<double>(2 * period.starts[pulse] + part.begin + part.end - 1) / 2 -
          period.middle);
    }
  }
  return made;
}

}  // namespace gpuproc::detect
