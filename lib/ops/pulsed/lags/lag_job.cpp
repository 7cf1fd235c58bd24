#include "ops/pulsed/lags/lag_job.hpp"

#include <cmath>
#include <numbers>

namespace gpuproc {
namespace {

constexpr Index kValueBytes = sizeof(Complex128);

Index count_cut_off(const PulseTrain& train) {
  const PulsePlaces& places = train.places;
  const Index next = train.pulse_count;
  const bool is_cut = places.is_stream && next < places.scheduled.end &&
                      places.start(next) + places.reach > places.samples;
  return is_cut ? std::max<Index>(0, places.first_from(places.samples) - next) : 0;
}

FrameTimes frame_times(const LagGeometry& geometry, const PulseTrain& train) {
  const Index longest_lag = geometry.longest_lag();
  return {.factor = geometry.downsample,
          .products = geometry.times,
          .sent = geometry.sent_times,
          .longest_lag = longest_lag,
          .farthest = geometry.edges.back(),
          .places = geometry.edges.back() + 2 + longest_lag,
          .end = std::max(train.most_own_samples / geometry.downsample,
                          geometry.times.end + longest_lag)};
}

Complex128 turned_by(double cycles) {
  const double angle = 2 * std::numbers::pi * (cycles - std::round(cycles));
  return {std::cos(angle), std::sin(angle)};
}

}  // namespace

LagJob::LagJob(const PulseTrain& train, const LagOptions& options, const CleaningOptions& cleaning)
    : geometry(train, options),
      times(frame_times(geometry, train)),
      frame_delays(shifted({0, times.end * times.factor}, -train.places.tx_offset)),
      periods(train, *options.integrate, cleaning,
              {.delays = {frame_delays}, .senders_within = times.places * times.factor}),
      cut_off(count_cut_off(train)),
      measures_variances(options.variance == LagOptions::Variance::measured) {
  if (const double frequency = options.mix / train.sample_rate.value_or(1); frequency != 0) {
    for (Index j = 0; j < times.factor; ++j) {
      turns_within.push_back(narrowed(turned_by(frequency * static_cast<double>(j))));
    }
    for (Index time = times.history().begin; time < times.history().end; ++time) {
      turns_of_times.push_back(turned_by(-frequency * static_cast<double>(time * times.factor)));
    }
  }
  if (!cleaning.outliers) return;
  // Outliers are looked for at each gate's delay, and within a gate that is wide.
  const std::vector<Index>& gates = train.gates.delays;
  const Index step = divide_up(train.code_length, 2);
  const auto watch_until = [this, step](Index end) {
    while (watched_delays.back() + step < end)
      watched_delays.push_back(watched_delays.back() + step);
  };
  for (Index gate = 0; gate < length_of(gates); ++gate) {
    first_windows.push_back(length_of(watched_delays));
    watched_delays.push_back(gates[gate]);
    watch_until(gate + 1 < length_of(gates) ? gates[gate + 1]
                                            : geometry.edges[geometry.shown] * times.factor);
  }
  first_windows.push_back(length_of(watched_delays));
  watch_until(geometry.edges[geometry.nearest] * times.factor);
  watched.emplace(watched_delays, train.code_length);
}

Index LagJob::slices_for(Index pulses) const {
  // A slice's samples and code products should stay in the fastest cache.
  constexpr Index kPulsesPerSlice = 16;
  const Index bytes = length_of(geometry.lags) * (geometry.gates() + 1) * kValueBytes;
  return std::min(divide_up(pulses, kPulsesPerSlice), std::max<Index>(16 * kMiB / bytes, 1));
}

/// There are none if a pulse's moments cost more than its own share of the normal matrix.
Index LagJob::moment_bytes() const {
  const Index values = (geometry.most_lit + 2) * (geometry.most_lit + 1);
  if (values > capped_product(geometry.times.size(), geometry.widest_band * geometry.widest_band)) {
    return 0;
  }
  const Index bytes = capped_product(values, length_of(geometry.lags) * kValueBytes);
  return bytes > 2 * kGiB ? 0 : bytes;
}

Index LagJob::moments_for(Index pulses) const {
  const Index bytes = moment_bytes();
  // Every step passes over the moments, so large ones pay only if its pulses take as much room.
  const Index pulse_bytes =
      length_of(geometry.lags) *
      (geometry.times.size() * Index{sizeof(float)} + geometry.most_lit * kValueBytes);
  if (bytes == 0 || bytes > std::max(256 * kMiB, capped_product(pulses, pulse_bytes))) return 0;
  return std::min(std::clamp<Index>(16 * kMiB / bytes, 1, 64), pulses / 3);
}

Range LagJob::frames(Index period) const {
  const Range pulses = periods.pulses(period);
  return {pulses.begin, pulses.end + (period + 1 == periods.count() ? cut_off : 0)};
}

}  // namespace gpuproc
