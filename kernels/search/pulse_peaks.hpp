#pragma once

#include "core/view.hpp"
#include "kernels/common/team.hpp"
#include "kernels/search/kernel.hpp"

/// A search of single pulses without accelerations, which takes many periods in one launch.
namespace gpuproc {

/// Finds the strongest bin of |FFT(decimated products)|^2 for each pulse and gate.
struct PulsePeaksKernel {
  PulseBatch batch;
  Fft fft;
  BinWindow window;
  RowPeak* peaks;  ///< (pulses, gates); zeros at first.
};

/// Writes those peaks in physical units. The codes had an energy of 1.
struct WritePulsePeaksKernel {
  View<const RowPeak, 2> peaks;
  const double* code_scales;  ///< 0 for a pulse that is not valid.
  const float* gate_scales;   ///< (pulses, gates), as for ScalePeaksKernel; null if all are 1.
  int nfft;
  BinWindow window;
  double velocity_per_bin;
  float* power;
  float* velocity;
  float* acceleration;
  float* noise;
  Index* pulses_out;  ///< Gets each period's count, unless it is null.

  [[nodiscard]] Extent cells() const { return {peaks.shape[0], divide_up(peaks.shape[1], kGates)}; }
  [[nodiscard]] Index cell_work() const { return std::min(peaks.shape[1], kGates); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index pulse, Index part, const Team& team) const {
    constexpr float kNone = std::numeric_limits<float>::quiet_NaN();
    const bool is_valid = code_scales[pulse] > 0;
    if (part == 0 && team.leads() && pulses_out != nullptr) pulses_out[pulse] = is_valid ? 1 : 0;
    const Range gates = piece({0, peaks.shape[1]}, kGates, part);
    team.each(shifted(gates, pulse * peaks.shape[1]), [&](Index row) {
      const RowPeak peak = peaks.data[row];
      const float scale = !is_valid ? kNone : gate_scales != nullptr ? gate_scales[row] : 1;
      const Index bin = window.first + window.place_of(peak.bin(), nfft);
      power[row] = peak.power() * scale;
      noise[row] = static_cast<float>(peak.sum / nfft) * scale;
      acceleration[row] = scale > 0 ? 0 : scale;
      velocity[row] =
          static_cast<float>(static_cast<double>(bin) * velocity_per_bin) + acceleration[row];
    });
  }

  static constexpr Index kGates = 512;
};

void run_on_cpu(const PulsePeaksKernel& kernel, ThreadPool& pool);
void run_on_cuda(const PulsePeaksKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc
