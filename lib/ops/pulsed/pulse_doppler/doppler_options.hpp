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
};
[[nodiscard]] Json spelling_of(KeptProducts kept);

struct PulseDopplerOptions {
  std::optional<Index> coherent;  ///< Pulses in a period.
  std::optional<Index> nfft;
  Window window = Window::hann;
  Window range_window = Window::rect;
  Mti mti = Mti::none;
  Extent guard{2, 2};  ///< Gates by lines, on each side.
  Extent train{8, 4};
  double pfa = 1e-6;
  bool flip_doppler = false;
  KeptProducts keep;
  bool no_fused = false;

  void declare(OptionTable& table);
  /// Fills in `coherent` and `nfft`. Throws if the options or the pulses do not suit each other.
  void fit_to(const PulseTrain& pulses);

  /// The pulses that make one output of the canceller.
  [[nodiscard]] int taps() const {
    return mti == Mti::three_pulses ? 3 : mti == Mti::two_pulses ? 2 : 1;
  }
  /// Within a map of nfft lines.
  [[nodiscard]] CfarWindow cfar_window() const;
  /// The gates on each side that a gate's test looks at.
  [[nodiscard]] Index halo() const { return std::max<Index>(1, guard.rows + train.rows); }
};

}  // namespace gpuproc
