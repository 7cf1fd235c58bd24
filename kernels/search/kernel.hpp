#pragma once

#include <cmath>
#include <limits>

#include "kernels/common/phasor.hpp"
#include "kernels/compiled/device/row_peak.hpp"
#include "kernels/fft/fft.hpp"
#include "kernels/pulsed/batch.hpp"

namespace gpuproc {

using compiled::RowPeak;

/// Adds each pulse's decimated products to series (gates, nfft), from its first_block on.
struct DecimateKernel {
  PulseBatch batch;
  const Index* first_block;
  Index nfft;
  Complex64* series;
  bool first;  ///< The series start from zero, whatever they hold.
};

/// chirps[c][k] = exp(2 pi i * accelerations[c] * turns_factor * k^2)
struct ChirpKernel {
  const double* accelerations;
  Index count;
  Index nfft;
  double turns_factor;
  Complex64* chirps;

  GPUPROC_HOST_DEVICE void operator()(Index chirp, Index k) const {
    const auto time = static_cast<double>(k);
    chirps[chirp * nfft + k] = phasor(accelerations[chirp] * turns_factor * time * time);
  }
};

/// The cuFFT path searches a long spectrum in sections, so that it keeps the whole GPU busy.
constexpr Index kSectionBins = 8192;

/// How many candidates PeaksKernel finds for each gate.
[[nodiscard]] constexpr Index peaks_per_gate(FftPath path, Index nfft, Index chirp_count) {
  return chirp_count * (path == FftPath::cufft ? divide_up(nfft, kSectionBins) : 1);
}

/// Among a gate's peaks is the strongest bin of FFT(series[gate] * chirps[c]) over all c.
struct PeaksKernel {
  const Complex64* series;
  Index gates;
  const Complex64* chirps;
  Index chirp_count;
  Fft fft;
  BinWindow window;
  Peak* peaks;
  float* energies;  ///< Gets the energy of each series. cuFFT's path leaves that to PickKernel.
};

/// Picks each gate's strongest peak over a group of chirps and the groups before it, and writes it
/// in physical units. With the first group it also takes the noise, by Parseval's theorem.
struct PickKernel {
  const Complex64* series;
  const float* energies;  ///< The energy of each series, if the CPU's PeaksKernel has run.
  const Peak* peaks;
  const RowPeak* gate_peaks;  ///< If compiled kernels have run, these take the place of both.
  Index gates;
  Index nfft;
  BinWindow window;
  int first_chirp;
  int candidates;  ///< Peaks for each gate.
  Peak* best;      ///< Each gate's best peak so far, kept from group to group.
  const double* accelerations;
  double velocity_per_bin;
  double scale;  ///< The factor by which powers are multiplied.
  Index pulses;  ///< With none, all results are NaN and nothing is read.
  float* power;
  float* velocity;
  float* acceleration;
  float* noise;
  Index* pulses_out;  ///< Gets `pulses`, unless it is null.

  [[nodiscard]] GPUPROC_HOST_DEVICE Peak candidate(Index gate, int i) const {
    const Peak peak = peaks[gate * candidates + i];
    return {peak.power, peak.bin, first_chirp + peak.chirp};
  }

  GPUPROC_HOST_DEVICE void write(Index gate, Peak peak, double energy) const {
    if (first_chirp > 0) peak = stronger(best[gate], peak);
    best[gate] = peak;
    if (first_chirp == 0) noise[gate] = static_cast<float>(energy * scale);
    const Index bin = window.first + window.place_of(peak.bin, static_cast<int>(nfft));
    power[gate] = static_cast<float>(peak.power * scale);
    velocity[gate] = bin == 0 ? 0 : static_cast<float>(bin * velocity_per_bin);
    acceleration[gate] = static_cast<float>(accelerations[peak.chirp]);
  }

  GPUPROC_HOST_DEVICE void write_nothing(Index gate) const {
    power[gate] = velocity[gate] = acceleration[gate] = noise[gate] =
        std::numeric_limits<float>::quiet_NaN();
  }
};

/// Multiplies each gate's powers by its scale. A scale of NaN leaves the gate without results.
struct ScalePeaksKernel {
  const float* scales;
  Index gates;
  float* power;
  float* velocity;
  float* acceleration;
  float* noise;

  GPUPROC_HOST_DEVICE void operator()(Index /*row*/, Index gate) const {
    power[gate] *= scales[gate];
    noise[gate] *= scales[gate];
    if (!(scales[gate] > 0)) velocity[gate] = acceleration[gate] = scales[gate];
  }
};

void run_on_cpu(const ScalePeaksKernel& kernel, ThreadPool& pool);
void run_on_cuda(const ScalePeaksKernel& kernel, CUstream_st* stream);
void run_on_cpu(const DecimateKernel& kernel, ThreadPool& pool);
void run_on_cuda(const DecimateKernel& kernel, CUstream_st* stream);
void run_on_cpu(const ChirpKernel& kernel, ThreadPool& pool);
void run_on_cuda(const ChirpKernel& kernel, CUstream_st* stream);
void run_on_cpu(const PeaksKernel& kernel, ThreadPool& pool);
void run_on_cuda(const PeaksKernel& kernel, CUstream_st* stream);
void run_on_cpu(const PickKernel& kernel, ThreadPool& pool);
void run_on_cuda(const PickKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc
