#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/correlate/kernel.hpp"

namespace gpuproc {
namespace {

GPUPROC_VECTORISED void multiply(const Complex64* __restrict echo, const Complex64* __restrict tx,
                                 float sign, Index count, Complex64* __restrict products) {
  for (Index j = 0; j < count; ++j) {
    const Complex64 product = echo[j] * Complex64{tx[j].re, sign * tx[j].im};
    products[j].re = product.re;
    products[j].im = product.im;
  }
}

}  // namespace

void run_on_cpu(const CorrelateKernel& kernel, ThreadPool& pool) {
  constexpr Index kSamplesPerTask = 64 * kKiB;
  const Index segments = divide_up(kernel.length, kSamplesPerTask);
  const Index grain = divide_up(kSamplesPerTask, kernel.length);
  pool.for_each_piece(kernel.rows * segments, grain, [&](Range tasks) {
    for (Index task = tasks.begin; task < tasks.end; ++task) {
      const Index row = task / segments;
      const Range part = piece({0, kernel.length}, kSamplesPerTask, task % segments);
      const RowOrigin origin = kernel.origins[row];
      multiply(kernel.samples + origin.echo + part.begin, kernel.codes + origin.tx + part.begin,
               kernel.conjugate ? -1.0F : 1.0F, part.size(),
               kernel.products + row * kernel.length + part.begin);
    }
  });
}

}  // namespace gpuproc
