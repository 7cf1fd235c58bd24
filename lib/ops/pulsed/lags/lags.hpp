#pragma once

#include "ops/operation.hpp"
#include "ops/pulsed/cleaning/cleaning_options.hpp"

namespace gpuproc {

/// What --lags says, in the recording's samples.
struct LagRun {
  Range samples;
  std::optional<Index> step;  ///< By default, every lag that the downsampling leaves.
};
[[nodiscard]] Json spelling_of(const LagRun& lags);

struct LagOptions {
  enum class Method { invert, decode };

  std::optional<LagRun> lags;
  std::optional<Index> integrate;  ///< Pulses in a period.
  Method method = Method::invert;
  double mix = 0;  ///< In Hz, or in cycles per sample without a sample rate.
  Index downsample = 1;

  void declare(OptionTable& table);
  /// Fills in what `train` decides. Throws UsageError if the lags do not fit the downsampling.
  void complete(const PulseTrain& train);
};

/// The lag profiles of each period, by complete options. Throws UsageError if they do not fit the
/// gates.
[[nodiscard]] std::unique_ptr<Computation> make_lags(PulseTrain train, const LagOptions& options,
                                                     const CleaningOptions& cleaning = {});

[[nodiscard]] Operation lags_operation();

}  // namespace gpuproc
