#include "kernels/covariance/kernel.hpp"

namespace gpuproc {
namespace {

constexpr int kThreads = 256;

/// A thread's nine values are 72 bytes apart from its neighbour's, so they pass through shared
/// memory and leave in coalesced stores.
__global__ void covariance(const CovarianceKernel kernel) {
  __shared__ Complex64 tile[9 * kThreads];
  const Index first = Index{blockIdx.x} * kThreads;
  const int pixels = min(Index{kThreads}, kernel.rows * kernel.columns - first);
  const int thread = threadIdx.x;
  if (thread < pixels) covariance_of(kernel, first + thread, tile + 9 * thread);
  __syncthreads();
  for (int i = thread; i < 9 * pixels; i += kThreads) kernel.matrices[9 * first + i] = tile[i];
}

}  // namespace

void run_on_cuda(const CovarianceKernel& kernel, CUstream_st* stream) {
  covariance<<<divide_up(kernel.rows * kernel.columns, kThreads), kThreads, 0, stream>>>(kernel);
}

}  // namespace gpuproc
