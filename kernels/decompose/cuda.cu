#include "kernels/decompose/kernel.hpp"
#include "kernels/decompose/orientation.hpp"
#include "kernels/decompose/products.hpp"

namespace gpuproc::polsar {
namespace {

constexpr int kThreads = 256;

template <int kOrder>
__device__ Matrix<kOrder> matrix_at(const Pixels& matrices, Index pixel) {
  Matrix<kOrder> m;
#pragma unroll
  for (int e = 0; e < kOrder * kOrder; ++e) m.element[e] = matrices.element(e, pixel);
  return m;
}

/// The numbers that a product is made from, as they are stored.
template <Takes kTakes>
__device__ auto load(const Pixels& matrices, Index pixel) {
  const MatrixKind kind = matrices.kind;
  if constexpr (kTakes == Takes::span) {
    float span = 0;
    for (int i = 0; i < order_of(kind); ++i) {
      span += matrices.element(diagonal_element(kind, i), pixel);
    }
    return span;
  } else if constexpr (kTakes == Takes::pair) {
    return Intensities<2>{
        {matrices.element(0, pixel), matrices.element(diagonal_element(kind, 1), pixel)}};
  } else if constexpr (kTakes == Takes::c2 || kTakes == Takes::compact) {
    return matrix_at<2>(matrices, pixel);
  } else {
    return matrix_at<3>(matrices, pixel);
  }
}

template <Takes kTakes, class Stored>
__device__ auto argument(const Stored& stored, MatrixKind kind, float trihedral_sign) {
  if constexpr (kTakes == Takes::c2 || kTakes == Takes::compact) {
    Wave wave = wave_of(stored);
    if constexpr (kTakes == Takes::compact) wave.circular *= trihedral_sign;
    return wave;
  } else if constexpr (kTakes == Takes::c3) {
    return kind == MatrixKind::t3 ? c3_of_t3(stored) : stored;
  } else if constexpr (kTakes == Takes::t3) {
    return kind == MatrixKind::t3 ? stored : t3_of_c3(stored);
  } else if constexpr (kTakes == Takes::eigen) {
    Jacobi state = start_jacobi(argument<Takes::t3>(stored, kind, trihedral_sign));
#pragma unroll
    for (int rotation = 0; rotation < kRotations; ++rotation) state = rotate(state);
    return state;
  } else {
    return stored;
  }
}

/// A thread loads kPixels pixels before it computes any: one small matrix is too few bytes in
/// flight to keep the memory busy.
template <class Product, Takes kTakes, int kMaps, int kPixels>
__global__ void __launch_bounds__(kThreads) evaluate(const __grid_constant__ ProductKernel kernel) {
  const Index first = Index{blockIdx.x} * (kThreads * kPixels) + threadIdx.x;
  decltype(load<kTakes>(kernel.matrices, 0)) stored[kPixels];
#pragma unroll
  for (int p = 0; p < kPixels; ++p) {
    stored[p] = load<kTakes>(kernel.matrices, min(first + p * kThreads, kernel.count - 1));
  }
#pragma unroll
  for (int p = 0; p < kPixels; ++p) {
    const Values values =
        Product::of(argument<kTakes>(stored[p], kernel.matrices.kind, kernel.trihedral_sign));
    if (first + p * kThreads >= kernel.count) return;
#pragma unroll
    for (int i = 0; i < kMaps; ++i) kernel.maps[i][first + p * kThreads] = values.map[i];
  }
}

template <class Product>
void launch_product(const ProductKernel& kernel, CUstream_st* stream) {
  constexpr Takes kTakes = Product::kAbout.takes;
  constexpr int kMaps = Product::kAbout.map_count();
  constexpr int kPixels = kTakes < Takes::c3 ? 4 : 1;
  evaluate<Product, kTakes, kMaps, kPixels>
      <<<divide_up(kernel.count, kThreads * kPixels), kThreads, 0, stream>>>(kernel);
}

__global__ void __launch_bounds__(kThreads) turn(const DeorientKernel kernel) {
  const Index pixel = Index{blockIdx.x} * kThreads + threadIdx.x;
  if (pixel >= kernel.count) return;
  const MatrixKind kind = kernel.matrices.kind;
  const Deoriented result =
      deorient(argument<Takes::t3>(matrix_at<3>(kernel.matrices, pixel), kind, 1));
  const Matrix<3> turned = kind == MatrixKind::t3 ? result.matrix : c3_of_t3(result.matrix);
#pragma unroll
  for (int e = 0; e < 9; ++e) kernel.turned[e * kernel.plane_pitch + pixel] = turned.element[e];
  kernel.degrees[pixel] = result.degrees;
}

__global__ void __launch_bounds__(kThreads) to_decibels(const DecibelKernel kernel) {
  const Index pixel = Index{blockIdx.x} * kThreads + threadIdx.x;
  if (pixel < kernel.count) kernel.powers[pixel] = decibels(kernel.powers[pixel]);
}

}  // namespace

void run_on_cuda(const ProductKernel& kernel, CUstream_st* stream) {
  for_each_product([&](auto product, int place) {
    if (place == kernel.product) launch_product<decltype(product)>(kernel, stream);
  });
}

void run_on_cuda(const DeorientKernel& kernel, CUstream_st* stream) {
  turn<<<divide_up(kernel.count, kThreads), kThreads, 0, stream>>>(kernel);
}

void run_on_cuda(const DecibelKernel& kernel, CUstream_st* stream) {
  to_decibels<<<divide_up(kernel.count, kThreads), kThreads, 0, stream>>>(kernel);
}

}  // namespace gpuproc::polsar
