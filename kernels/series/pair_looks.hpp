#pragma once

#include "kernels/covariance/kernel.hpp"

namespace gpuproc::polsar {

/// The C2 of two dates in each block of looks, for a coherence that no filter follows. Each cell
/// may have any positive factor, and is zero or NaN if it is empty. A GPU runs it as the LookKernel
/// that it is. A CPU has a faster loop, which also takes dates that SampleKernel has not seen.
struct PairLookKernel : LookKernel {};

void run_on_cpu(const PairLookKernel& kernel, ThreadPool& pool);

}  // namespace gpuproc::polsar
