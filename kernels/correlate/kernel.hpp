#pragma once

#include "kernels/common/geometry.hpp"

namespace gpuproc {

/// Where one output row's echo window and code start.
struct alignas(16) RowOrigin {
  Index echo;
  Index tx;
};

/// products[i][j] = samples[origins[i].echo + j] * codes[origins[i].tx + j]
struct CorrelateKernel {
  const Complex64* samples;
  const Complex64* codes;
  const RowOrigin* origins;
  Complex64* products;
  Index rows;
  Index length;
  bool conjugate;
  Extent block;
};

void run_on_cpu(const CorrelateKernel& kernel, ThreadPool& pool);
void run_on_cuda(const CorrelateKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc
