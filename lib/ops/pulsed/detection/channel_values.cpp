#include "ops/pulsed/detection/channel_values.hpp"

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/detection/taper.hpp"

namespace gpuproc::detect {

std::vector<Complex128> channel_gains(Residual& residual, const Echo& echo) {
  const Period& period = residual.period;
  const Index channels = period.train.channel_count();
  const Range delays = echo.track.samples(period, echo.skirt());
  const Index most = std::max<Index>(1, 64 * kKiB / (channels * delays.size()));
  const PulseWeights weights(period, echo.track);
  Replicas replicas(period, echo);
  std::vector<Complex64> room(channels * most * delays.size());
  std::vector<Complex128> sums(channels);
  Complex128 energy{};
  for (Index first = 0, pulse = 0; pulse < period.pulses(); first = pulse) {
    const Range numbers = piece({period.numbers[first], period.numbers.back() + 1}, most, 0);
    const View<Complex64, 3> samples{room.data(), {channels, numbers.size(), delays.size()}};
    residual.read_channels(numbers, delays, samples);
    for (; pulse < period.pulses() && period.numbers[pulse] < numbers.end; ++pulse) {
      const Replicas::Replica replica = replicas.of(pulse);
      const Index count = length_of(replica.samples);
      const auto row_of = [&](Index channel) {
        return &samples[channel][period.numbers[pulse] - numbers.begin]
                       [replica.first - delays.begin];
      };
      for (Index j = 0; j < count; ++j)
        replica.samples[j] = kept_if(is_finite(row_of(0)[j]), replica.samples[j]);
      const Complex128 amplitude = echo.amplitudes[echo.amplitudes.size() > 1 ? pulse : 0];
      const Complex128 factor = weights.values[pulse] * conj(amplitude * replica.phase);
      energy = energy + weights.values[pulse] *
                            (power(amplitude) * energy_of(replica.samples.data(), count));
      for (Index channel = 0; channel < channels; ++channel) {
        Complex64* row = row_of(channel);
        if (!std::isfinite(energy_of(row, count)))
          std::transform(row, row + count, row, finite_or_zero);
        sums[channel] = sums[channel] + inner_product(row, replica.samples.data(), count) * factor;
      }
    }
  }
  for (Complex128& sum : sums)
    sum = power(energy) > 0 ? sum * conj(energy) * (1 / power(energy)) : Complex128{};
  return sums;
}

std::vector<std::vector<Complex128>> channel_values(const Period& period,
                                                    const std::vector<Target>& targets) {
  // A weaker echo's sidelobes are lost in the noise.
  constexpr double kStrong = 100;
  Residual residual(period);
  std::vector<std::vector<Complex128>> values(targets.size());
  for (int round = 0; round < 2; ++round) {
    for (Index i = 0; i < length_of(targets); ++i) {
      const Target& target = targets[i];
      // The weak ones come last, so they have been measured without all the strong ones.
      if (round > 0 && (target.snr() < kStrong || residual.echoes().size() < 2)) continue;
      residual.restore(i);
      values[i] = channel_gains(residual, target.fit.echo);
      if (target.snr() >= kStrong) residual.subtract(i, target.fit.echo, values[i]);
    }
  }
  for (Index i = 0; i < length_of(targets); ++i) {
    const Fit& fit = targets[i].fit;
    const Complex128 phase = unit_beam({fit.echo.amplitudes.front()}).front();
    for (Complex128& value : values[i]) value = value * phase * std::sqrt(fit.power);
  }
  return values;
}

ChannelNoise noise_of_samples(const PulseTrain& train, CleaningOptions cleaning,
                              Index period_length, ThreadPool& pool) {
  constexpr Index kSamples = 16 * kKiB;
  cleaning.backgrounds = nullptr;
  const Range delays = piece(hull_of(train.windows->stretches()), kSamples, 0);
  const Index first = std::min(train.next_recorded(0), train.pulse_count - 1);
  const Range pulses = piece({first, train.pulse_count}, kSamples / delays.size(), 0);
  const Reading reading = cleaning.reading_of(train, {.delays = {delays}});
  std::vector<Complex64> room(train.channel_count() * pulses.size() * delays.size());
  const Range measured = piece({first, train.pulse_count},
                               std::max(pulses.size(), std::min<Index>(period_length, 64)), 0);
  HostPulses(reading, cleaning, measured, pool)
      .read(pulses, delays,
            View<Complex64, 3>{room.data(), {train.channel_count(), pulses.size(), delays.size()}});
  return ChannelNoise({room.data(), {train.channel_count(), pulses.size() * delays.size()}});
}

}  // namespace gpuproc::detect
