#pragma once

#include "ops/pulsed/periods/periods.hpp"

namespace gpuproc {

/// Gates within a window of noise. They are transformed as the job's own gates are, so the code,
/// its taper and the decimation shape their noise alike.
class NoiseGates {
 public:
  /// The samples that are worth a window in periods of so many pulses.
  [[nodiscard]] static Index useful_samples(Index code_length, Index pulses);
  /// True if the gates in `window` lose samples even where those of `train` do not.
  [[nodiscard]] static bool are_cut(const PulseTrain& train, Range window);

  /// `window` counts from the pulse's start. If are_cut(), the gates of `own` must be marked so.
  NoiseGates(const Periods& own, Range window);

  [[nodiscard]] const Periods& periods() const { return periods_; }
  /// How many times the code fits into the samples that the gates have.
  [[nodiscard]] double code_lengths() const { return code_lengths_; }
  /// The tiling of the noise gates beside the chunks of `own`, with steps that are no larger than
  /// theirs.
  [[nodiscard]] Tiling tiling_beside(const Periods& own, Tiling tiling) const;

 private:
  Periods periods_;
  double code_lengths_;
};

}  // namespace gpuproc
