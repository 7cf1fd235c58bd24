#pragma once

#include "kernels/common/geometry.hpp"
#include "kernels/covariance/pixels.hpp"

namespace gpuproc::polsar {

/// Maps from matrices. A product's planes are all null if it is not wanted.
struct DecomposeKernel {
  Pixels matrices;  ///< Dense planes. Only the span is defined for other than C3 and T3.
  Index count;
  float* haalpha[3];    ///< Entropy, anisotropy, alpha.
  float* freeman[3];    ///< Surface, double bounce, volume.
  float* yamaguchi[4];  ///< The same, and helix.
  float* pauli[3];
  float* span[1];

  [[nodiscard]] GPUPROC_HOST_DEVICE const float* plane(int element) const {
    return matrices.data + matrices.placement.offset[element];
  }
};

void run_on_cpu(const DecomposeKernel& kernel, ThreadPool& pool);
void run_on_cuda(const DecomposeKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc::polsar
