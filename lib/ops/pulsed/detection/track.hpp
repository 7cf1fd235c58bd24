#pragma once

#include "ops/pulsed/detection/period.hpp"

namespace gpuproc::detect {

/// The motion of a point target, about the period's middle. What was sent at the time t comes back
/// with the phase frequency * t - chirp * t^2 turns.
struct Track {
  double delay = 0;
  double frequency = 0;
  double chirp = 0;
  double walk = 0;            ///< The delay grows by this much for each turn of the phase,
  double drift = 0;           ///< and by this much for each sample of time.
  bool is_late = true;        ///< The pulses were sent as late as the period's `lateness` says.
  std::vector<float> jitter;  ///< Is added to each pulse's delay, unless it is empty.

  /// The track that has this delay and frequency at the period's start.
  [[nodiscard]] static Track from_start(const Period& period, double delay, double frequency,
                                        double chirp, double walk) {
    Track track{0, frequency + 2 * chirp * period.start, chirp, walk};
    track.delay = delay - track.delay_at(period.start);
    return track;
  }

  [[nodiscard]] double turns(double time) const { return (frequency - chirp * time) * time; }
  [[nodiscard]] double frequency_at(double time) const { return frequency - 2 * chirp * time; }
  [[nodiscard]] double delay_at(double time) const {
    return delay + walk * turns(time) + drift * time;
  }
  /// How fast the delay grows.
  [[nodiscard]] double rate_at(double time) const { return walk * frequency_at(time) + drift; }
  /// The frequency that the receiver sees, since a growing delay stretches the echo.
  [[nodiscard]] double received_at(double time) const {
    return frequency_at(time) * (1 - rate_at(time));
  }
  /// Sets the frequency so that the receiver sees this one at the period's middle.
  void receive_at(double received) {
    frequency = received;
    for (int round = 0; round < 2; ++round) frequency = received / (1 - rate_at(0));
  }

  /// The time whose echo shows the target as it was at the period's start. A wave meets it half its
  /// delay after it was sent.
  [[nodiscard]] double sending_time(const Period& period) const {
    return period.start - delay_at(period.start) / 2;
  }

  [[nodiscard]] double lateness_of(const Period& period, Index pulse) const {
    return is_late && !period.lateness.empty() ? period.lateness[pulse] : 0;
  }
  [[nodiscard]] double delay_of(const Period& period, Index pulse) const {
    return delay_at(period.times[pulse]) + lateness_of(period, pulse) +
           (jitter.empty() ? 0 : jitter[pulse]);
  }
  /// The phase of a pulse's echo at the middle of a code that begins at the delay `origin`.
  [[nodiscard]] double turns_of(const Period& period, Index pulse, double origin) const {
    const double time = period.times[pulse] + lateness_of(period, pulse);
    return turns(time) + received_at(time) * (origin - delay_of(period, pulse));
  }
  /// The whole delays at which its echoes begin, with `margin` more on either side.
  [[nodiscard]] Range delays(const Period& period, Index margin) const {
    Range all{kHuge, -kHuge};
    for (Index pulse = 0; pulse < period.pulses(); ++pulse) {
      const auto whole = static_cast<Index>(std::floor(delay_of(period, pulse)));
      all = {std::min(all.begin, whole - margin), std::max(all.end, whole + 2 + margin)};
    }
    return all;
  }
  /// The delays of the samples that hold its echoes, with `margin` more on either side.
  [[nodiscard]] Range samples(const Period& period, Index margin) const {
    const Range all = delays(period, margin);
    return {all.begin, all.end + period.length};
  }
};

}  // namespace gpuproc::detect
