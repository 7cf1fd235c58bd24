#pragma once

#include "kernels/pulsed/batch.hpp"

/// GPU kernels that form products, transform them and reduce the result without leaving the chip.
namespace gpuproc {

/// True if there are fused kernels of this length, and a block's shared memory holds them.
[[nodiscard]] bool fused_length(Index nfft, Index shared_bytes_per_block);

/// The values of scratch that fused_spectrum needs for such a batch; none without decimation.
[[nodiscard]] Index fused_spectrum_scratch(Index pulses, Index gates, Index code_length,
                                           Index decimation);

/// Adds each pulse's |FFT|^2 to `sums`, (gates, nfft) in the FFT's order; `first` clears them.
/// A call passes over all sums once, so it is fastest with dozens of pulses.
void fused_spectrum(const PulseBatch& batch, Index nfft, double* sums, bool first,
                    Complex64* scratch, CUstream_st* stream);

/// Adds pulse p's decimated products to `series`, (gates, nfft), from first_block[p] on;
/// `first` clears it. Any length will do.
void decimate_on_cuda(const PulseBatch& batch, const Index* first_block, Index nfft,
                      Complex64* series, bool first, CUstream_st* stream);

/// Each pulse's decimated products by themselves, zero-padded: (pulses, gates, nfft).
void decimate_each_on_cuda(const PulseBatch& batch, Index nfft, Complex64* series,
                           CUstream_st* stream);

/// peaks[row] is the strongest bin of |FFT(series[row] * chirps[c])|^2 in the window, over all
/// chirps c, and energies[row] the sum of |series[row]|^2. The chirps have a magnitude of 1.
void fused_peaks(const Complex64* series, Index rows, Index nfft, const Complex64* chirps,
                 Index chirp_count, BinWindow window, Peak* peaks, float* energies,
                 CUstream_st* stream);

}  // namespace gpuproc
