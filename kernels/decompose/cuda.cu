#include "kernels/decompose/eigen.hpp"
#include "kernels/decompose/kernel.hpp"
#include "kernels/decompose/powers.hpp"

namespace gpuproc::polsar {
namespace {

constexpr int kThreads = 256;

template <int kPlanes>
__device__ void write(float* const (&planes)[kPlanes], Index pixel, const Powers& powers) {
  planes[0][pixel] = powers.surface;
  planes[1][pixel] = powers.double_bounce;
  planes[2][pixel] = powers.volume;
  if constexpr (kPlanes == 4) planes[3][pixel] = powers.helix;
}

__global__ void __launch_bounds__(kThreads) decompose(const DecomposeKernel kernel) {
  const Index pixel = Index{blockIdx.x} * kThreads + threadIdx.x;
  if (pixel >= kernel.count) return;
  const MatrixKind kind = kernel.matrices.kind;
  if (kind == MatrixKind::c2) {
    kernel.span[0][pixel] = MatrixLoader<2>::load(kernel.matrices, pixel).span();
    return;
  }
  if (kind == MatrixKind::c4) {
    kernel.span[0][pixel] = MatrixLoader<4>::load(kernel.matrices, pixel).span();
    return;
  }
  Matrix<3> given;
#pragma unroll
  for (int e = 0; e < 9; ++e) given.element[e] = __ldg(kernel.plane(e) + pixel);
  if (kernel.span[0] != nullptr) kernel.span[0][pixel] = given.span();
  if (kernel.freeman[0] != nullptr) {
    write(kernel.freeman, pixel, freeman(kind == MatrixKind::t3 ? c3_of_t3(given) : given));
  }
  const Matrix<3> t3 = kind == MatrixKind::t3 ? given : t3_of_c3(given);
  if (kernel.pauli[0] != nullptr) {
    write(kernel.pauli, pixel, {t3.diagonal(0), t3.diagonal(1), t3.diagonal(2), 0});
  }
  if (kernel.yamaguchi[0] != nullptr) write(kernel.yamaguchi, pixel, yamaguchi(t3));
  if (kernel.haalpha[0] != nullptr) {
    Jacobi state = start_jacobi(t3);
#pragma unroll
    for (int rotation = 0; rotation < kRotations; ++rotation) state = rotate(state);
    const HAAlpha result = h_a_alpha(state);
    kernel.haalpha[0][pixel] = result.entropy;
    kernel.haalpha[1][pixel] = result.anisotropy;
    kernel.haalpha[2][pixel] = result.alpha;
  }
}

}  // namespace

void run_on_cuda(const DecomposeKernel& kernel, CUstream_st* stream) {
  decompose<<<divide_up(kernel.count, kThreads), kThreads, 0, stream>>>(kernel);
}

}  // namespace gpuproc::polsar
