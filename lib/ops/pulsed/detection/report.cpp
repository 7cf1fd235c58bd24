#include "ops/pulsed/detection/report.hpp"

#include <numeric>

#include "ops/pulsed/detection/channel_values.hpp"

namespace gpuproc::detect {

Reporter::Reporter(const Recording& recording, Device& device)
    : recording_(recording),
      train_(recording.reading.train),
      by_delay_(train_.gates.delays.size()),
      cleaning_(recording.cleaning) {
  std::iota(by_delay_.begin(), by_delay_.end(), 0);
  std::ranges::stable_sort(by_delay_, {}, [this](Index gate) { return delay_of(gate); });
  if (recording.setup.receivers == nullptr || train_.channel_count() > 1) return;
  cleaning_.backgrounds = nullptr;
  each_channel_.emplace(recording.setup.receivers->train, cleaning_, recording.setup, device);
}

void Reporter::share_memory() {
  if (each_channel_) each_channel_->cache_bytes = recording_.cache_bytes;
}

void Reporter::add_channels(const Period& period, const std::vector<Target>& targets,
                            std::vector<Detection>& rows) const {
  const Receivers& receivers = *recording_.setup.receivers;
  const Index channels = receivers.train.channel_count();
  std::optional<Period> apart;
  if (each_channel_)
    apart.emplace(*each_channel_, period.scheduled.begin / recording_.setup.period_length,
                  period.pulses());
  const std::vector<std::vector<Complex128>> values =
      channel_values(apart ? *apart : period, targets);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double gain = receivers.noise.power_in(
        unit_beam(apart ? std::vector(channels, Complex128{1, 0}) : values[i]));
    receivers.describe(values[i], targets[i].noise.matched / gain, rows[i]);
    // A beam that follows the values gathers the noise of all channels.
    const double snr = rows[i][kSnr];
    if (!apart) rows[i][kSnr] = std::max(snr - real(channels - 1) / gain, snr / real(channels));
  }
}

Index Reporter::nearest_gate(double delay) const {
  const auto above = std::ranges::partition_point(
      by_delay_, [&](Index gate) { return real(delay_of(gate)) < delay; });
  const Index next = *std::min(above, by_delay_.end() - 1);
  const Index previous = *(std::max(above, by_delay_.begin() + 1) - 1);
  return std::abs(real(delay_of(next)) - delay) <= std::abs(real(delay_of(previous)) - delay)
             ? next
             : previous;
}

Detection Reporter::row_of(const Period& period, const Target& target) const {
  const Track& track = target.track();
  const double rate = train_.sample_rate.value_or(1);
  const double per_frequency = -recording_.wavelength * rate / (train_.is_bistatic ? 1 : 2);
  const double per_chirp = recording_.wavelength * rate * rate;
  const double time = track.sending_time(period);
  const double delay = track.delay_at(time);
  Detection row{};
  row[kPeriod] = real(period.scheduled.begin / recording_.setup.period_length);
  row[kGate] = real(nearest_gate(delay));
  row[kTime] = train_.exact_time(period.scheduled.begin) / rate;
  row[kRange] = train_.range_at(delay);
  row[kFrequency] = track.frequency;
  // A receding target meets each wave later, which adds v / c to its Doppler shift.
  row[kVelocity] = track.frequency_at(time) * per_frequency / (1 + track.rate_at(time) / 2) + 0.0;
  row[kAcceleration] = track.chirp * per_chirp + 0.0;
  row[kSnr] = target.snr();
  row[kRangeError] = target.fit.delay_error * (train_.range_at(1) - train_.range_at(0));
  row[kVelocityError] = target.fit.frequency_error * std::abs(per_frequency);
  row[kAccelerationError] = target.fit.chirp_error * std::abs(per_chirp);
  return row;
}

std::vector<Detection> Reporter::rows_of(const Period& period, std::vector<Target> targets) const {
  std::ranges::stable_sort(targets, std::greater(),
                           [](const Target& target) { return target.fit.power; });
  std::vector<Detection> rows;
  rows.reserve(targets.size());
  for (const Target& target : targets) rows.push_back(row_of(period, target));
  if (recording_.setup.receivers != nullptr && !rows.empty()) add_channels(period, targets, rows);
  return rows;
}

}  // namespace gpuproc::detect
