#pragma once

#include "kernels/search/kernel.hpp"
#include "ops/pulsed/detection/scales.hpp"
#include "ops/pulsed/periods/periods.hpp"
#include "ops/pulsed/search/search_options.hpp"

namespace gpuproc {

/// The velocities and accelerations that a search tries at each gate, and how. Times count
/// decimated samples, or *blocks*, and frequencies are turns a block.
struct SearchGrid {
  /// What a transform within each pulse needs beside it; see kernels/search/two_stage.hpp.
  struct SecondStage {
    Index offsets = 0;
    double offset_step = 0;
    Index group = 1;    ///< Accelerations that share one first stage.
    double repeat = 0;  ///< The frequency by which all periods' pulse starts repeat a peak, or 0.
  };

  /// With all that was left open chosen, and no longer period than there are pulses.
  SearchOptions options;
  double sample_rate = 0;
  double wavelength = 0;  ///< Negative if the receiver mirrors the spectrum.
  CodeScales code;
  /// The step in m/s^2 between whose accelerations a period loses at most 0.25 dB.
  double finest_acceleration = HUGE_VAL;
  Index blocks = 1;  ///< In a pulse.
  Index nfft = 1;    ///< The FFT's length. It spans a period, or with a second stage one pulse.
  BinWindow bins;
  std::optional<SecondStage> second_stage;
  Walk walk;
  double products = 0;  ///< Roughly, the complex ones that a gate of a period takes.
  double cells = 1;     ///< Independent ones, for the threshold.

  /// What one gate takes while its period lasts.
  [[nodiscard]] Index running_bytes() const {
    const Index values = second_stage ? *options.coherent * (blocks + bins.count) : nfft;
    return values * Index{sizeof(Complex64)};
  }
  [[nodiscard]] double interval() const {
    return static_cast<double>(options.decimation) / sample_rate;
  }
  [[nodiscard]] double velocity_per_frequency() const { return -wavelength / 2 / interval(); }
  /// A target's phase is frequency * t - chirp * t^2 turns.
  [[nodiscard]] double chirp_per_acceleration() const {
    return interval() * interval() / wavelength;
  }
  /// How much its delay grows, in samples, for each turn of that phase.
  [[nodiscard]] double delay_per_turn() const { return -wavelength * sample_rate / kSpeedOfLight; }
  /// The lowest and the highest frequency of --velocities; infinite without it.
  [[nodiscard]] std::pair<double, double> frequency_limits() const;
  /// The width, in m/s, of the velocities that are searched.
  [[nodiscard]] double velocity_span() const;
};

/// Throws UsageError if the options do not fit, and InputError without a sample rate or a carrier.
[[nodiscard]] SearchGrid design_grid(const PulseTrain& train, const SearchOptions& options);

}  // namespace gpuproc
