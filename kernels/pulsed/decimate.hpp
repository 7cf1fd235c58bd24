#pragma once

#include "kernels/pulsed/batch.hpp"

namespace gpuproc {

/// Adds pulse p's decimated products to `series`, (gates, nfft), from first_block[p] on;
/// `first` clears it. Any length will do.
void decimate_on_cuda(const PulseBatch& batch, const Index* first_block, Index nfft,
                      Complex64* series, bool first, CUstream_st* stream);

/// Each pulse's decimated products by themselves, zero-padded: (pulses, gates, nfft).
void decimate_each_on_cuda(const PulseBatch& batch, Index nfft, Complex64* series,
                           CUstream_st* stream);

}  // namespace gpuproc
