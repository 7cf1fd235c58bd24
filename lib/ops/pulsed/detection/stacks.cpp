#include "ops/pulsed/detection/stacks.hpp"

#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc::detect {

double PulseGroup::delay_of(const Track& track) const {
  const double turns = track.frequency * time - track.chirp * squared_time;
  return track.delay + track.walk * turns + track.drift * time + (track.is_late ? lateness : 0) +
         (track.jitter.empty() ? 0 : track.jitter[pulses.begin]);
}

std::vector<PulseGroup> group_pulses(const Period& period, const Track& track,
                                     const PulseWeights& weights, Index fewest, Index most) {
  const Index count = period.pulses();
  const Index largest = track.jitter.empty() ? divide_up(count, std::min(fewest, count)) : 1;
  const Index smallest = divide_up(count, most);
  const auto is_near = [&](Index first, Index pulse) {
    constexpr double kMostSamples = 0.08;
    constexpr double kMostTurns = 0.01;  // Over a code's length.
    const double apart = period.times[pulse] - period.times[first];
    return std::abs(track.delay_of(period, pulse) - track.delay_of(period, first)) < kMostSamples &&
           std::abs(2 * track.chirp * apart * real(period.length)) < kMostTurns;
  };
  std::vector<PulseGroup> groups;
  for (Range pulses{0, 0}; pulses.end < count; pulses.begin = pulses.end) {
    while (pulses.end < count && (pulses.size() < smallest ||
                                  (pulses.size() < largest && is_near(pulses.begin, pulses.end)))) {
      ++pulses.end;
    }
    PulseGroup group{pulses};
    double total = 0;
    for (Index pulse = pulses.begin; pulse < pulses.end; ++pulse) {
      // A pulse that the window leaves out still has a time.
      const double weight =
          (std::sqrt(power(weights.values[pulse])) + 1e-9) * period.energies[pulse];
      total += weight;
      group.time += weight * period.times[pulse];
      group.squared_time += weight * period.times[pulse] * period.times[pulse];
      group.lateness += period.lateness.empty() ? 0 : weight * period.lateness[pulse];
    }
    for (double* mean : {&group.time, &group.squared_time, &group.lateness}) *mean /= total;
    group.origin = std::llround(group.delay_of(track));
    groups.push_back(group);
  }
  return groups;
}

void for_each_stack(Residual& residual, const Track& across, const Track& within,
                    const PulseWeights& weights, const std::vector<PulseGroup>& groups,
                    Index margin, const std::function<void(const Stack&)>& visit) {
  const Period& period = residual.period;
  const Index count = period.length + 2 * margin;
  const auto [nearest, farthest] = std::ranges::minmax(groups, {}, &PulseGroup::origin);
  std::vector<Complex64> sums(count);
  std::vector<Complex64> derotated(count);
  PhaseRamp ramp;
  Index number = 0;
  const auto add = [&](Index pulse, const Residual::Row& row) {
    if (pulse == groups[number].pulses.end) ++number;
    const PulseGroup& group = groups[number];
    const double time = period.train.has_one_code ? group.time : period.times[pulse];
    const double origin = real(group.origin);
    const double frequency = within.received_at(time);
    const double turns =
        across.turns_of(period, pulse, origin) +
        (frequency - across.received_at(time)) * (origin - within.delay_of(period, pulse));
    add_scaled(row.at(group.origin - margin), narrowed(weights.values[pulse] * turned(-turns)),
               count, sums.data());
    if (period.train.has_one_code && pulse + 1 < group.pulses.end) return;
    multiply_series(sums.data(), ramp.of(-frequency, -within.chirp, -real(count - 1) / 2, count),
                    count, derotated.data());
    visit({number, &derotated[margin], period.code(pulse), row});
    std::ranges::fill(sums, Complex64{});
  };
  residual.for_each_row({nearest.origin - margin, farthest.origin + period.length + margin}, add);
}

}  // namespace gpuproc::detect
