#include "kernels/common/team_cpu.hpp"
#include "kernels/pulsed/host_loops.hpp"
#include "kernels/spectrum/cross.hpp"

namespace gpuproc {

void run_on_cpu(const SumCrossKernel& kernel, ThreadPool& pool) {
  const PulseBatch& batch = kernel.batch;
  const Index channels = kernel.channels;
  const Fft& fft = kernel.fft;
  pool.for_each_on_workers(kernel.sums.shape[0], fft.workers, [&](Index gate, int worker) {
    const View<Complex64, 2> earlier = kernel.bins[worker];
    const auto describe = [&](Index i, Complex64* room) {
      return product_of(batch, gate * channels + i % channels, i / channels, room);
    };
    const auto use = [&](Index i, Complex64* bins) {
      const Index second = i % channels;
      const float weight = batch.weight(i / channels, gate);
      for (Index first = 0; first < second && weight != 0; ++first) {
        add_cross_products(earlier[first], bins, fft.length, weight,
                           kernel.sums[gate][pair_of(first, second, channels)]);
      }
      std::copy_n(bins, fft.length, earlier[second].begin());
    };
    fft.cpu->for_each({0, batch.pulses * channels}, fft.scratch_of(worker), describe, use);
  });
}

template void run_on_cpu(const MeanCrossKernel&, ThreadPool&);

}  // namespace gpuproc
