#include "core/thread_pool.hpp"
#include "kernels/covariance/kernel.hpp"

namespace gpuproc {

void run_on_cpu(const CovarianceKernel& kernel, ThreadPool& pool) {
  pool.for_each_piece(kernel.rows * kernel.columns, 8 * kKiB, [&](Range pixels) {
    for (Index i = pixels.begin; i < pixels.end; ++i) {
      covariance_of(kernel, i, kernel.matrices + 9 * i);
    }
  });
}

}  // namespace gpuproc
