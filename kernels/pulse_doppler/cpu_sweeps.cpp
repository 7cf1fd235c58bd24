#include "kernels/common/team_cpu.hpp"
#include "kernels/pulse_doppler/sweeps.hpp"

namespace gpuproc {
namespace {

GPUPROC_VECTORISED __attribute__((flatten)) void centre(const SweepKernel& kernel, Index pulse,
                                                        Complex64* series) {
  centre_sweep(kernel.samples[pulse], kernel.window, kernel.conjugate, series, CpuTeam());
}

GPUPROC_VECTORISED void take_gates(const Complex64* __restrict spectrum,
                                   const Index* __restrict bins, const Complex64* __restrict turns,
                                   Index count, Complex64* __restrict out) {
  if (bins[count - 1] - bins[0] == count - 1 && bins[count / 2] - bins[0] == count / 2) {
    spectrum += bins[0];
    for (Index gate = 0; gate < count; ++gate)
      put(out[gate], get(spectrum[gate]) * get(turns[gate]));
    return;
  }
  for (Index gate = 0; gate < count; ++gate) out[gate] = spectrum[bins[gate]] * turns[gate];
}

}  // namespace

void run_on_cpu(const SweepKernel& kernel, ThreadPool& pool) {
  const Fft& fft = kernel.fft;
  const Range pulses{0, kernel.out.shape[0]};
  const Index grain = std::clamp<Index>(16 * kKiB / fft.length, 1, 64);
  const auto describe = [&](Index pulse, Complex64* room) {
    centre(kernel, pulse, room);
    return FftInput{room, kernel.samples.shape[1]};
  };
  const auto store = [&](Index pulse, Complex64* spectrum) {
    take_gates(spectrum, kernel.bins, kernel.turns, kernel.out.shape[1], kernel.out[pulse]);
  };
  pool.for_each_on_workers(divide_up(pulses.size(), grain), fft.workers, [&](Index i, int worker) {
    fft.cpu->for_each(piece(pulses, grain, i), fft.scratch_of(worker), describe, store);
  });
}

template void run_on_cpu(const PointValuesKernel&, ThreadPool&);

}  // namespace gpuproc
