#pragma once

#include <functional>

#include "kernels/fft/fft.hpp"
#include "kernels/pulsed/batch.hpp"

namespace gpuproc {

/// Forms a batch's decimated products and transforms them by cuFFT, a tile at a time. A tile fits
/// in cuFFT's batch, and stays in the L2 cache until use(pulses, gates) has queued the kernel that
/// takes its bins from fft.scratch, as (pulses, gates, fft.length). Each so many gates stay
/// `together`, and count as one in `gates`.
void for_each_transformed_tile(const PulseBatch& batch, const Fft& fft, cudaStream_t stream,
                               const std::function<void(Range, Range)>& use, Index together = 1);

}  // namespace gpuproc
