#include "kernels/common/grid.cuh"
#include "kernels/common/team.cuh"
#include "kernels/pulse_doppler/sweeps.hpp"

namespace gpuproc {
namespace {

struct LoadSweeps {
  View<const Complex64, 2> samples;
  const float* window;
  bool conjugate;
  View<Complex64, 2> series;

  [[nodiscard]] Extent cells() const { return {samples.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return series.shape[1]; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index pulse, Index /*column*/, const Team& team) const {
    centre_sweep(samples[pulse], window, conjugate, series[pulse], team);
    team.each({samples.shape[1], series.shape[1]}, [&](Index j) { series[pulse][j] = {}; });
  }
};

struct TakeGate {
  View<const Complex64, 2> spectra;
  const Index* bins;
  const Complex64* turns;
  View<Complex64, 2> out;

  __device__ void operator()(Index pulse, Index gate) const {
    out[pulse][gate] = spectra[pulse][bins[gate]] * turns[gate];
  }
};

}  // namespace

void run_on_cuda(const SweepKernel& kernel, CUstream_st* stream) {
  const View<Complex64, 2> batch{kernel.fft.scratch,
                                 {kernel.fft.cufft->batch(), kernel.fft.length}};
  const Index gates = kernel.out.shape[1];
  const auto load = [&](Range pulses) {
    run_on_cuda(LoadSweeps{kernel.samples.part(pulses), kernel.window, kernel.conjugate, batch},
                stream);
  };
  const auto store = [&](Range pulses) {
    launch_cells({pulses.size(), gates}, block_for(gates), stream,
                 TakeGate{batch, kernel.bins, kernel.turns, kernel.out.part(pulses)});
  };
  through_cufft(kernel.fft, kernel.out.shape[0], stream, {load, store});
}

template void run_on_cuda(const PointValuesKernel&, CUstream_st*);

}  // namespace gpuproc
