#pragma once

#include "ops/pulsed/pulse_doppler/doppler_options.hpp"

namespace gpuproc {

/// The gates that an independent value of noise takes behind this window, which is empty for none.
[[nodiscard]] double noise_width_of(const std::vector<float>& window, Index length, Index nfft);
/// The gates over which a reflector has more than half its amplitude, roughly.
[[nodiscard]] inline double resolution_of_sweeps(const Sweep& sweep,
                                                 const std::vector<float>& window, Index length) {
  return 4 * noise_width_of(window, length, sweep.nfft) / 3;
}

/// What the kernels of a job's sweeps need; see SweepKernel.
struct SweepTables {
  SweepTables(const PulseTrain& train, const PulseDopplerOptions& options);

  std::vector<float> window;  ///< With an energy of 1, so that white noise keeps its level.
  std::vector<Index> bins;
  /// They give a reflector that lies exactly at a gate's range a phase of zero.
  std::vector<Complex64> turns;
};

}  // namespace gpuproc
