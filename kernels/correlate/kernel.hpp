#pragma once

#include "kernels/common/geometry.hpp"

namespace gpuproc {

/// products[p][g][j] = samples[p][offsets[g] + j] * codes[p][j]
struct CorrelateKernel {
  const Complex64* samples;
  Index sample_count;  ///< The samples of each pulse.
  const Complex64* codes;
  Index code_stride;  ///< The step from one pulse's code to the next; 0 if they share it.
  const Index* offsets;
  Complex64* products;
  Index pulses;
  Index gates;
  Index length;
  bool conjugate;
  Extent block;
};

void run_on_cpu(const CorrelateKernel& kernel, ThreadPool& pool);
void run_on_cuda(const CorrelateKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc
