#include "core/thread_pool.hpp"
#include "kernels/scale/kernel.hpp"

namespace gpuproc {

// Not cloned for wider vectors: memory is the limit, and with them GCC fuses complex products.
template <class T>
void run_on_cpu(const ScaleKernel<T>& kernel, ThreadPool& pool) {
  pool.for_each_piece(kernel.count, 256 * kKiB / sizeof(T), [&kernel](Range part) {
    const T* __restrict values = kernel.values;
    T* __restrict scaled = kernel.scaled;
    const T factor = kernel.factor;
    for (Index i = part.begin; i < part.end; ++i) scaled[i] = values[i] * factor;
  });
}

template void run_on_cpu(const ScaleKernel<float>&, ThreadPool&);
template void run_on_cpu(const ScaleKernel<double>&, ThreadPool&);
template void run_on_cpu(const ScaleKernel<Complex64>&, ThreadPool&);
template void run_on_cpu(const ScaleKernel<Complex128>&, ThreadPool&);

}  // namespace gpuproc
