#pragma once

#include "kernels/common/geometry.hpp"
#include "kernels/covariance/pixels.hpp"

/// Kernels that take one pixel at a time. Their matrices are stored ones, and not channels.
namespace gpuproc::polsar {

/// The place of entropy, anisotropy and alpha among the products.
constexpr int kQuadHAlpha = 0;

/// The maps of one product.
struct ProductKernel {
  int product;  ///< The product's index in products::Products.
  Pixels matrices;
  Index count;
  float trihedral_sign;  ///< The sign of Im C12 for a trihedral, in compact-pol data.
  float* maps[4];
};

/// Turns C3 or T3 to the orientation at which T33 is least.
struct DeorientKernel {
  Pixels matrices;
  Index count;
  float* turned;  ///< Dense planes of the same kind; they may be those of `matrices`.
  Index plane_pitch;
  float* degrees;
};

/// Replaces powers by 10 log10 of them.
struct DecibelKernel {
  float* powers;
  Index count;
};

void run_on_cpu(const ProductKernel& kernel, ThreadPool& pool);
void run_on_cpu(const DeorientKernel& kernel, ThreadPool& pool);
void run_on_cpu(const DecibelKernel& kernel, ThreadPool& pool);
void run_on_cuda(const ProductKernel& kernel, CUstream_st* stream);
void run_on_cuda(const DeorientKernel& kernel, CUstream_st* stream);
void run_on_cuda(const DecibelKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc::polsar
