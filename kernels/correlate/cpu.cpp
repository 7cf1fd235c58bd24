#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/correlate/kernel.hpp"

namespace gpuproc {
namespace {

inline void multiply(const Complex64* __restrict echo, const Complex64* __restrict tx, float sign,
                     Index count, Complex64* __restrict products) {
  for (Index j = 0; j < count; ++j) {
    const Complex64 product = echo[j] * Complex64{tx[j].re, sign * tx[j].im};
    products[j].re = product.re;
    products[j].im = product.im;
  }
}

GPUPROC_VECTORISED __attribute__((flatten)) void multiply_rows(const CorrelateKernel& kernel,
                                                               Range rows, Range part) {
  Index pulse = rows.begin / kernel.gates;
  Index gate = rows.begin % kernel.gates;
  for (Index row = rows.begin; row < rows.end; ++row) {
    multiply(kernel.samples + pulse * kernel.sample_count + kernel.offsets[gate] + part.begin,
             kernel.codes + pulse * kernel.code_stride + part.begin,
             kernel.conjugate ? -1.0F : 1.0F, part.size(),
             kernel.products + row * kernel.length + part.begin);
    if (++gate < kernel.gates) continue;
    gate = 0;
    ++pulse;
  }
}

}  // namespace

void run_on_cpu(const CorrelateKernel& kernel, ThreadPool& pool) {
  constexpr Index kSamplesPerTask = 32 * kKiB;
  const Range rows{0, kernel.pulses * kernel.gates};
  const Index parts = divide_up(kernel.length, kSamplesPerTask);
  const Index grain = divide_up(kSamplesPerTask, kernel.length);
  pool.for_each(divide_up(rows.size(), grain) * parts, [&](Index task) {
    multiply_rows(kernel, piece(rows, grain, task / parts),
                  piece({0, kernel.length}, kSamplesPerTask, task % parts));
  });
}

}  // namespace gpuproc
