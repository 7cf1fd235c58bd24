#pragma once

#include <memory>
#include <vector>

#include "ops/operation.hpp"
#include "ops/pulsed/inputs/channel_options.hpp"
#include "ops/pulsed/simulate/ionosphere.hpp"

namespace gpuproc {

/// A hard target. Its phase follows its motion; so does its delay, unless no_range_walk is set.
struct SimulatedTarget {
  double range = 0;         ///< In range units.
  double velocity = 0;      ///< m/s at the start of pulse 0, positive receding.
  double acceleration = 0;  ///< m/s²
  double snr_db = 30;       ///< The SNR after the matched filter of one pulse.
};

/// Scatter from one range at one frequency, with a new random phase in each pulse.
struct SimulatedLine {
  double frequency = 0;  ///< Hz
  double range = 0;
  double snr_db = 20;
};

/// Motionless echoes, one a range unit, each with a random phase of its own.
struct SimulatedClutter {
  Sequence ranges;
  double snr_db = 30;  ///< The SNR of each echo, after the matched filter of one pulse.
};

[[nodiscard]] Json spelling_of(const SimulatedClutter& clutter);
[[nodiscard]] Json spelling_of(const SimulatedTarget& target);
[[nodiscard]] Json spelling_of(const SimulatedLine& line);

struct EchoScene {
  Index pulses = 1;
  Index samples = 1;  ///< The samples in a row of the echo; a stream has no rows.
  Index period = 1;
  Index code_length = 1;
  Index baud = 1;  ///< Samples for which the code keeps its phase.
  /// If set, every code is a linear chirp over this band, in Hz; it falls if that is negative.
  std::optional<double> chirp;
  /// One continuous recording, whose first code_length samples of each period hold the code.
  bool stream = false;
  /// If set, each row is a deramped sweep of so many Hz a second, and a delay counts its FFT's
  /// bins.
  std::optional<double> sweep_rate;
  /// The stream is a passive radar's: the codes follow each other, and /reference has them.
  bool passive = false;
  Index channels = 1;  ///< The channels' antennas lie along x, half a wavelength apart.
  /// The directions of the first targets; all else lies at the boresight.
  std::vector<Beam> directions;
  Gates gates;
  double sample_rate = 25e6;
  double carrier = 440e6;
  double noise_power = 1;
  std::vector<SimulatedTarget> targets;
  std::vector<SimulatedLine> lines;
  std::vector<SimulatedClutter> clutter;
  IonosphereOptions ionosphere;
  bool no_range_walk = false;
  std::optional<double> band;   ///< The width in Hz of the receiver's filter.
  std::optional<Index> fading;  ///< The pulses after which a target draws a new amplitude.
  double phase_noise = 0;       ///< The rms phase error in radians, which is new in each pulse.
  double clutter_spread = 0;    ///< The rms velocity of the clutter, in m/s.
  Complex128 dc{};              ///< Added to every received sample.
  Index seed = 0;

  /// The metres of range in a second of delay.
  [[nodiscard]] double range_per_second() const { return kSpeedOfLight / (passive ? 1 : 2); }
  /// The seconds of a delay of 1.
  [[nodiscard]] double delay_seconds() const {
    return sweep_rate ? sample_rate / static_cast<double>(samples) / std::abs(*sweep_rate)
                      : 1 / sample_rate;
  }
};

/// Input for the pulsed commands, with the scene in its attributes. A row is a pulse.
/// Throws UsageError if the parts of the scene do not fit together.
[[nodiscard]] std::unique_ptr<Computation> simulate_echo(const EchoScene& scene);

[[nodiscard]] Operation simulate_echo_operation();

}  // namespace gpuproc
