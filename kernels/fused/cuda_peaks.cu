#include "kernels/fused/fused.hpp"
#include "kernels/fused/peaks.cuh"

namespace gpuproc {

void fused_peaks(const Complex64* series, Index rows, Index nfft, const Complex64* chirps,
                 Index chirp_count, BinWindow window, Peak* peaks, float* energies,
                 CUstream_st* stream) {
  fused::for_each_scheme([&]<class Scheme>(Scheme /*scheme*/) {
    if (Scheme::kLength != nfft) return;
    fused::launch_find_peaks<Scheme>(series, rows, chirps, chirp_count, window, peaks, energies,
                                     stream);
  });
}

}  // namespace gpuproc
