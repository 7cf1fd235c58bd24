#pragma once

#include "ops/operation.hpp"
#include "ops/pulsed/cleaning/cleaning_options.hpp"

namespace gpuproc {

/// One run of --lags, in the recording's samples.
struct LagRun {
  Range samples;
  std::optional<Index> step;  ///< By default, every lag that the downsampling leaves.
};
[[nodiscard]] Json spelling_of(const LagRun& lags);

struct LagOptions {
  enum class Method { invert, decode };
  enum class Variance { measured, independent };

  std::vector<LagRun> lags;
  std::optional<Index> integrate;  ///< Pulses in a period.
  Method method = Method::invert;
  /// The frequency that is shifted to zero: in Hz, or in cycles per sample without a sample rate.
  double mix = 0;
  Index downsample = 1;
  /// The delay from which on there is taken to be no scatter. Without it, nothing is assumed.
  std::optional<Index> scatter_end;
  Variance variance = Variance::measured;
  bool cross = false;

  void declare(OptionTable& table);
  /// Fills in what `train` decides, for which it reads a few pulses. Throws UsageError if the lags
  /// do not fit the downsampling.
  void complete(const PulseTrain& train);
};

/// The delay at which the last gate ends: it is as wide as the one before it.
[[nodiscard]] inline Index gates_end(const Gates& gates) {
  const std::vector<Index>& delays = gates.delays;
  return delays.size() == 1 ? delays[0] + 1 : 2 * delays.back() - delays[delays.size() - 2];
}

/// The lag profiles of each period, by complete options; of two channels, their cross-correlation.
/// Throws UsageError if they do not fit the
/// gates.
[[nodiscard]] std::unique_ptr<Computation> make_lags(const PulseTrain& train,
                                                     const LagOptions& options,
                                                     const CleaningOptions& cleaning = {});

[[nodiscard]] Operation lags_operation();

}  // namespace gpuproc
