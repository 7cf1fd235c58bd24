#include "kernels/fused/lengths.hpp"

#include "kernels/fused/fused.hpp"

namespace gpuproc {

bool fused_length(Index nfft, Index shared_bytes_per_block) {
  bool found = false;
  fused::for_each_scheme([&]<class Scheme>(Scheme /*scheme*/) {
    found = found || (Scheme::kLength == nfft && Scheme::kSharedBytes <= shared_bytes_per_block);
  });
  return found;
}

Index fused_spectrum_scratch(Index pulses, Index gates, Index code_length, Index decimation) {
  if (decimation == 1) return 0;
  return capped_product(std::min(pulses, fused::kDecimatedPulses) * gates,
                        divide_up(code_length, decimation));
}

}  // namespace gpuproc
