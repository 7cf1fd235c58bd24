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

Index group_of(const std::vector<PulseGroup>& groups, Index pulse) {
  const auto ends_before = [pulse](const PulseGroup& group) { return group.pulses.end <= pulse; };
  return std::ranges::partition_point(groups, ends_before) - groups.begin();
}

Range samples_under(const Period& period, const std::vector<PulseGroup>& groups, Index margin) {
  const auto [nearest, farthest] = std::ranges::minmax(groups, {}, &PulseGroup::origin);
  return {nearest.origin - margin, farthest.origin + period.length + margin};
}

namespace {

void for_each_stack(const Period& period, const Stacking& stacking, const Residual::Rows& rows,
                    const std::function<void(Index, const Stack&)>& visit) {
  const auto& [across, within, weights, groups, margin, by_group] = stacking;
  const Index count = period.length + 2 * margin;
  std::vector<Complex64> sums(count);
  std::vector<Complex64> derotated(count);
  PhaseRamp ramp;
  for (Range pulses{rows.pulses.begin, 0}; pulses.begin < rows.pulses.end;
       pulses.begin = pulses.end) {
    const Index number = group_of(groups, pulses.begin);
    const PulseGroup& group = groups[number];
    const bool shares_code = period.train.has_one_code;
    pulses.end = shares_code ? std::min(group.pulses.end, rows.pulses.end) : pulses.begin + 1;
    const double time = shares_code ? group.time : period.times[pulses.begin];
    const double origin = real(group.origin);
    const double frequency = within.received_at(time);
    std::ranges::fill(sums, Complex64{});
    for (Index pulse = pulses.begin; pulse < pulses.end; ++pulse) {
      const double turns =
          across.turns_of(period, pulse, origin) +
          (frequency - across.received_at(time)) * (origin - within.delay_of(period, pulse));
      add_scaled(rows[pulse].at(group.origin - margin),
                 narrowed(weights.values[pulse] * turned(-turns)), count, sums.data());
    }
    multiply_series(sums.data(), ramp.of(-frequency, -within.chirp, -real(count - 1) / 2, count),
                    count, derotated.data());
    visit(number,
          {group, pulses, &derotated[margin], period.code(pulses.begin), rows[pulses.end - 1]});
  }
}

}  // namespace

std::vector<Complex128> sum_over_stacks(Residual& residual, const Stacking& stacking, Index count,
                                        const std::function<void(const Stack&, Complex128*)>& add) {
  const auto place_of = [&](Index group) { return stacking.by_group ? group * count : 0; };
  const std::vector<PulseGroup>& groups = stacking.groups;
  std::vector<Complex128> totals(place_of(length_of(groups) - 1) + count);
  residual.reduce(
      samples_under(residual.period, groups, stacking.margin),
      [&](const Residual::Rows& rows) {
        const Index first = place_of(group_of(groups, rows.pulses.begin));
        std::vector<Complex128> sums(place_of(group_of(groups, rows.pulses.end - 1)) + count -
                                     first);
        for_each_stack(residual.period, stacking, rows, [&](Index group, const Stack& stack) {
          add(stack, &sums[place_of(group) - first]);
        });
        return std::pair(first, std::move(sums));
      },
      [&](const std::pair<Index, std::vector<Complex128>>& some) {
        Complex128* total = &totals[some.first];
        std::transform(some.second.begin(), some.second.end(), total, total, std::plus());
      });
  return totals;
}

}  // namespace gpuproc::detect
