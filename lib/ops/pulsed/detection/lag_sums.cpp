#include "ops/pulsed/detection/lag_sums.hpp"

#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc::detect {
namespace {

/// The products of a code's copies at consecutive delays, summed over the usable samples.
struct Overlaps {
  explicit Overlaps(Index lags) : by_distance(lags) {}

  /// The runs `unusable` count from the earliest copy's first sample.
  void measure(const Period& period, Index pulse, const std::vector<Range>& unusable) {
    const Index lags = length_of(by_distance);
    period.correlate_code(pulse, by_distance);
    hidden.assign(unusable.empty() ? 0 : lags * lags, {});
    if (unusable.empty()) return;
    std::vector<Complex64> code(period.length + lags);
    period.copy_sent(pulse, 0, code);
    for (Index apart = 0; apart < lags; ++apart) {
      const auto sum_over = [&](Range some) {
        some = intersect(some, {0, period.length});
        if (some.empty()) return Complex128{};
        return inner_product(&code[some.begin + apart], &code[some.begin], some.size());
      };
      Complex128 sum{};
      for (const Range run : unusable) sum = sum + sum_over(shifted(run, -apart));
      for (Index later = apart; later < lags; ++later) {
        hidden[later * lags + later - apart] = sum;
        // One sample later, each run hides another term and frees one.
        for (const Range run : unusable) {
          sum = sum + sum_over(shifted({-1, 0}, run.begin - later)) -
                sum_over(shifted({-1, 0}, run.end - later));
        }
      }
    }
  }

  void add(const Overlaps& other, double weight) {
    const auto add_to = [weight](std::vector<Complex128>& sums,
                                 const std::vector<Complex128>& own) {
      sums.resize(std::max(sums.size(), own.size()));
      for (std::size_t i = 0; i < own.size(); ++i) sums[i] = sums[i] + own[i] * weight;
    };
    add_to(by_distance, other.by_distance);
    add_to(hidden, other.hidden);
  }

  /// `matrix` is (lags, lags).
  void write(Complex128* matrix) const {
    const Index lags = length_of(by_distance);
    for (Index later = 0; later < lags; ++later) {
      for (Index earlier = 0; earlier <= later; ++earlier) {
        Complex128 sum = by_distance[later - earlier];
        if (!hidden.empty()) sum = sum - hidden[later * lags + earlier];
        matrix[earlier * lags + later] = conj(sum);
        matrix[later * lags + earlier] = sum;
      }
    }
  }

  std::vector<Complex128> by_distance;  ///< Over all samples.
  /// The share of the unusable ones, below the diagonal of the matrix; empty if there are none.
  std::vector<Complex128> hidden;
};

/// The parts of `runs` among these `delays`, counted from the first of those.
std::vector<Range> runs_within(const std::vector<Range>& runs, Range delays) {
  std::vector<Range> within;
  for (const Range run : runs) {
    const Range met = intersect(run, delays);
    if (!met.empty()) within.push_back(shifted(met, -delays.begin));
  }
  return within;
}

}  // namespace

LagSums::LagSums(Residual& residual, const Track& track, Detail detail)
    : residual_(residual),
      phases_(track),
      weights_(residual.period, track),
      segments_(std::min(detail.segments, residual.period.length)),
      half_(kHalfTaps + 3 + detail.reach),
      groups_(group_pulses(residual.period, track, weights_, std::min(detail.groups, kMostGroups),
                           kMostGroups)) {
  correlate(track);
  follow(track);
}

void LagSums::correlate(const Track& track) {
  const Index length = residual_.period.length;
  correlated_ = track;
  joined_for_ = {NAN, NAN};
  for (PulseGroup& group : groups_) group.origin = std::llround(group.delay_of(track));
  const auto add = [&](const Stack& stack, Complex128* sum) {
    for (Index i = 0; i < segments_; ++i) {
      const Range part{i * length / segments_, (i + 1) * length / segments_};
      add_correlations(stack.samples + part.begin - half_, stack.code + part.begin, part.size(),
                       std::span(sum + i * lags(), lags()));
    }
  };
  segment_sums_ = sum_over_stacks(residual_, {phases_, track, weights_, groups_, half_, true},
                                  segments_ * lags(), add);
  find_overlaps();
}

void LagSums::find_overlaps() {
  const Period& period = residual_.period;
  const auto of_piece = [&](const Residual::Rows& rows) {
    const Index first_group = group_of(groups_, rows.pulses.begin);
    std::vector<Overlaps> sums(group_of(groups_, rows.pulses.end - 1) + 1 - first_group,
                               Overlaps(lags()));
    Overlaps of_pulse(lags());
    std::vector<Range> last_runs;
    Index number = first_group;
    double weight = 0;  // The pulses that share `of_pulse` and are not yet added weigh this much.
    const auto add_pending = [&] {
      sums[number - first_group].add(of_pulse, std::exchange(weight, 0));
    };
    for (Index pulse = rows.pulses.begin; pulse < rows.pulses.end; ++pulse) {
      const std::vector<Range> runs = runs_within(
          rows[pulse].unusable, shifted({-half_, period.length + half_}, groups_[number].origin));
      if (pulse == rows.pulses.begin || !period.train.has_one_code || runs != last_runs) {
        add_pending();
        of_pulse.measure(period, pulse, runs);
        last_runs = runs;
      }
      weight += weights_.values[pulse].re;
      if (pulse + 1 < std::min(groups_[number].pulses.end, rows.pulses.end)) continue;
      add_pending();
      ++number;
    }
    return std::pair(first_group, std::move(sums));
  };
  std::vector<Overlaps> totals(groups_.size(), Overlaps(lags()));
  residual_.reduce(samples_under(period, groups_, half_), of_piece,
                   [&](const std::pair<Index, std::vector<Overlaps>>& some) {
                     for (Index i = 0; i < length_of(some.second); ++i)
                       totals[some.first + i].add(some.second[i], 1);
                   });
  overlaps_.resize(groups_.size() * lags() * lags());
  for (Index group = 0; group < length_of(groups_); ++group)
    totals[group].write(&overlaps_[group * lags() * lags()]);
}

void LagSums::join_segments(const Track& track) {
  const Index length = residual_.period.length;
  joined_for_ = {track.frequency, track.chirp};
  sums_.assign(length_of(groups_) * lags(), {});
  const Complex128* segment = segment_sums_.data();
  for (Index number = 0; number < length_of(groups_); ++number) {
    const double time = groups_[number].time;
    const double offset = track.frequency_at(time) - correlated_.frequency_at(time);
    for (Index i = 0; i < segments_; ++i, segment += lags()) {
      const Range part{i * length / segments_, (i + 1) * length / segments_};
      const Complex128 turn = turned(-offset * real(part.begin + part.end - length) / 2);
      Complex128* sum = &sums_[number * lags()];
      for (Index lag = 0; lag < lags(); ++lag) sum[lag] = sum[lag] + segment[lag] * turn;
    }
  }
}

void LagSums::follow(const Track& track) {
  // A segment's sum weakens a tone that turns within it.
  const double tolerated = real(segments_ - 1) / real(residual_.period.length) / 16;
  const auto is_near = [&](const PulseGroup& group) {
    const double offset = track.frequency_at(group.time) - correlated_.frequency_at(group.time);
    return std::abs(offset) <= tolerated &&
           std::abs(group.delay_of(track) - real(group.origin)) < 2;
  };
  if (!std::ranges::all_of(groups_, is_near)) correlate(track);
  if (joined_for_ != std::array{track.frequency, track.chirp}) join_segments(track);
}

Match LagSums::match(Index group, Index response, double delay) const {
  return Match::of(sums(group), overlaps(group), lags(), response,
                   delay - real(groups_[group].origin - half_));
}

LagSums::Powers LagSums::powers(const Track& track, Index response) {
  follow(track);
  Match all;
  Powers found;
  for (Index group = 0; group < length_of(groups_); ++group) {
    const Match one = match(group, response, groups_[group].delay_of(track));
    all = {all.sum + one.sum, all.energy + one.energy};
    found.by_group += one.power();
  }
  found.coherent = all.power();
  return found;
}

}  // namespace gpuproc::detect
