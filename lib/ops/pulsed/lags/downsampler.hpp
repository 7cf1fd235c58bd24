#pragma once

#include <vector>

#include "core/complex.hpp"
#include "core/index.hpp"

namespace gpuproc {

/// Shifts a frequency to zero, and then averages neighbouring samples.
class Downsampler {
 public:
  /// `frequency` is in cycles per sample.
  Downsampler(Index factor, double frequency);

  /// Makes `blocks` from `factor` samples each. Block 0 would start with a phase of zero.
  void operator()(const Complex64* samples, Range blocks, Complex64* out) const;

 private:
  Index factor_;
  double frequency_;
  std::vector<Complex64> turns_;  // Within a block; empty without a shift.
};

}  // namespace gpuproc
