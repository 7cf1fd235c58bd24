#pragma once

#include "kernels/common/geometry.hpp"

namespace gpuproc {

/// Valid pulses in device memory. The product of pulse p and gate g is, for j below code_length,
/// samples[p * sample_stride + gate_offsets[g] + j] * codes[p * code_length + j].
struct PulseBatch {
  const Complex64* samples;
  Index sample_stride;
  const Complex64* codes;     ///< Already conjugated and windowed.
  const Index* gate_offsets;  ///< Compiled kernels also take null, for gates that lie end to end.
  Index pulses;
  Index gates;
  Index code_length;
  Index decimation;     ///< This many neighbouring products are summed; a short last block is kept.
  Index gate_step = 0;  ///< The distance from each offset to the next, if that is always the same.
  /// Null, or what each power is multiplied by: weights[p * weight_stride + g].
  const float* weights = nullptr;
  Index weight_stride = 0;

  [[nodiscard]] GPUPROC_HOST_DEVICE float weight(Index pulse, Index gate) const {
    return weights != nullptr ? weights[pulse * weight_stride + gate] : 1;
  }

  [[nodiscard]] PulseBatch part(Range some_pulses, Range some_gates) const {
    PulseBatch cut = *this;
    cut.samples += some_pulses.begin * sample_stride;
    cut.codes += some_pulses.begin * code_length;
    if (gate_offsets != nullptr) {
      cut.gate_offsets += some_gates.begin;
    } else {
      cut.samples += some_gates.begin * code_length;
    }
    if (weights != nullptr) cut.weights += some_pulses.begin * weight_stride + some_gates.begin;
    cut.pulses = some_pulses.size();
    cut.gates = some_gates.size();
    return cut;
  }
};

/// The bins of an FFT that a search covers: `count` of them from `first` on. These are signed
/// frequencies, which may lie beyond the FFT's own band and then stand for their aliases.
struct BinWindow {
  Index first = 0;
  int count = 1;
  int start = 0;  ///< Where the FFT puts `first`.

  /// How far the FFT's own `bin` is from `first`, going upwards.
  [[nodiscard]] GPUPROC_HOST_DEVICE int place_of(int bin, int nfft) const {
    return bin < start ? bin - start + nfft : bin - start;
  }
  /// The reverse.
  [[nodiscard]] GPUPROC_HOST_DEVICE int bin_at(int place, int nfft) const {
    return place < nfft - start ? start + place : place - (nfft - start);
  }
};

/// The strongest bin of one series, over all chirps.
struct Peak {
  float power;
  int bin;  ///< The bin, in the FFT's own order.
  int chirp;
};

constexpr Peak kNoPeak{-1, 0, 0};

/// Ties go to the first chirp, then to the first bin.
[[nodiscard]] GPUPROC_HOST_DEVICE Peak stronger(Peak a, Peak b) {
  if (a.power != b.power) return b.power > a.power ? b : a;
  return b.chirp < a.chirp || (b.chirp == a.chirp && b.bin < a.bin) ? b : a;
}

}  // namespace gpuproc
