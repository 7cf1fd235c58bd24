#include "kernels/fused/fused.hpp"
#include "kernels/fused/spectrum.cuh"

namespace gpuproc {

void fused_spectrum(const PulseBatch& batch, Index nfft, double* sums, bool first,
                    Complex64* scratch, CUstream_st* stream) {
  if (first) cudaMemsetAsync(sums, 0, batch.gates * nfft * sizeof(double), stream);
  const int length = divide_up(batch.code_length, batch.decimation);
  const bool direct = batch.decimation == 1;
  const Index most = direct ? Index{65535} * fused::kPulsesPerSum : fused::kDecimatedPulses;
  for (Index done = 0; done < batch.pulses; done += most) {
    const PulseBatch part = batch.part(piece({done, batch.pulses}, most, 0), {0, batch.gates});
    fused::PowerSums job{{part.samples, part.sample_stride, part.codes, length, length},
                         part.gate_offsets,
                         part.gates,
                         part.pulses,
                         part.weights,
                         static_cast<int>(part.weight_stride),
                         sums,
                         0,
                         1};
    if (!direct) {
      // Decimation gains more from sharing samples between gates than it loses by the detour.
      decimate_each_on_cuda(part, length, scratch, stream);
      job.products = {scratch, part.gates * length, nullptr, 0, length};
      job.gate_offsets = nullptr;
    }
    fused::for_each_scheme([&]<class Scheme>(Scheme /*scheme*/) {
      if (Scheme::kLength == nfft) fused::launch_sum_power<Scheme>(job, stream);
    });
  }
}

}  // namespace gpuproc
