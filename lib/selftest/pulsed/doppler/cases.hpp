#pragma once

#include "selftest/check.hpp"

/// What the checks of `spectrum` and `search` share.
namespace gpuproc::doppler {

struct Case {
  Index pulses = 1;
  Index period = 1;
  Index gates = 1;
  Index length = 1;
  Index decimation = 1;
  Index nfft = 1;
  Index chirps = 1;
  Index spacing = 0;      ///< The spacing of the pulses, in decimated samples.
  Index gate_step = 0;    ///< The distance between regular gates; 0 for gates in random order.
  bool with_gap = false;  ///< Pulse 1 then has a NaN.
  RunOptions run;
  Index blanked = 0;       ///< The receiver opens at this sample.
  bool compiled = false;   ///< A GPU compiles kernels for it, small though it is.
  bool with_line = false;  ///< The first gate has one, 60 dB over the noise; every bin is checked.
};

inline const RunOptions kSplitPeriods{.chunking = {.rows = 5}};
inline const RunOptions kLittleMemory{.max_memory = 96 * kKiB};

/// The `cases`; the `awkward` ones by cuFFT, and the short ones of those by compiled kernels too.
[[nodiscard]] Checks checks_of(const char* command, double (*error)(const Case&, Device&),
                               std::vector<Case> cases, const std::vector<Case>& awkward);

}  // namespace gpuproc::doppler
