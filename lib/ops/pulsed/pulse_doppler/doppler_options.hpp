#pragma once

#include "kernels/pulse_doppler/kernel.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"
#include "ops/window.hpp"
#include "options/option_table.hpp"

namespace gpuproc {

/// How motionless echoes are cancelled.
enum class Mti { none, mean, two_pulses, three_pulses };

/// What is stored beside the detections.
struct KeptProducts {
  bool map = true;
  bool compressed = false;
  bool cube = false;
};
[[nodiscard]] Json spelling_of(KeptProducts kept);

struct PulseDopplerOptions {
  std::optional<Index> coherent;  ///< Pulses in a period.
  std::optional<Index> nfft;
  std::optional<Window> window;
  std::optional<Window> range_window;
  Mti mti = Mti::none;
  std::optional<Extent> guard;  ///< Gates by lines, on each side.
  Extent train{8, 4};
  double pfa = 1e-6;
  /// The threshold takes the channels for so many of independent noise. Unset for one channel.
  std::optional<double> independent_channels;
  bool flip_doppler = false;
  KeptProducts keep;
  bool no_fused = false;
  double interval = 1;  ///< The samples from pulse to pulse, which fit_to() finds.
  /// The amplitudes of the gates beside a peak that is no wider than this say little of its range.
  static constexpr double kNarrowPeak = 1.2;
  bool has_narrow_peak = false;  ///< It is that narrow, and there is a gate at every sample.
  /// See CfarWindow. A few such lags span the peak, and it is 0 if the map does not hold them.
  int lag_gates = 0;

  void declare(OptionTable& table);
  /// Fills in what is not set. Throws if the options or the pulses do not suit each other.
  void fit_to(const PulseTrain& pulses);

  /// Over a code or a sweep of this length; empty for none.
  [[nodiscard]] std::vector<float> range_weights(Index length) const {
    return window_weights(range_window.value_or(Window::rect), length);
  }
  /// The pulses that make one output of the canceller.
  [[nodiscard]] int taps() const {
    return mti == Mti::three_pulses ? 3 : mti == Mti::two_pulses ? 2 : 1;
  }
  /// The window for a period of so many pulses, which may be a short last one.
  [[nodiscard]] Window window_over(Index pulses) const;
  /// In Hz, or in cycles a sample without a sample rate.
  [[nodiscard]] double frequency_of(Index line, const PulseTrain& pulses) const;
  /// Within a map of nfft lines.
  [[nodiscard]] CfarWindow cfar_window() const;
  /// The gates on each side that a gate's test and its Surroundings look at.
  [[nodiscard]] Index halo() const { return guard->rows + train.rows + 1; }
};

}  // namespace gpuproc
