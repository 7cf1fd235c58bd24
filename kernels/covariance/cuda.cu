#include "kernels/common/grid.cuh"
#include "kernels/covariance/refined_lee.hpp"

namespace gpuproc::polsar {
namespace {

constexpr int kThreads = 256;
constexpr int kWarp = 32;

__device__ float sum_of_warp(float value) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(0xffffffffU, value, distance);
  }
  return value;
}

/// A cell, one block of looks, takes one thread, or a whole warp if it is wide.
template <class Loader>
struct LookCell {
  static constexpr int kElements = Loader::kElements;
  LookKernel kernel;
  bool by_warp;

  __device__ void operator()(Index row, Index thread) const {
    const Index column = by_warp ? thread / kWarp : thread;
    const int lane = by_warp ? thread % kWarp : 0;
    const int lanes = by_warp ? kWarp : 1;
    const Index width = kernel.columns * kernel.looks.columns;
    const Index origin = row * kernel.looks.rows * width + column * kernel.looks.columns;
    float sum[kElements + 1]{};
    float count = 0;
#pragma unroll 1
    for (Index down = 0; down < kernel.looks.rows; ++down) {
      // A sum for each row keeps the rounding small in large blocks.
      float row_sum[kElements + 1]{};
      float row_count = 0;
#pragma unroll 1
      for (Index across = lane; across < kernel.looks.columns; across += lanes) {
        const auto m = Loader::load(kernel.pixels, origin + down * width + across);
        const float span = Loader::span(m);
        if (kernel.invalid != InvalidPixels::kept && !is_valid(span)) continue;
#pragma unroll
        for (int e = 0; e < kElements; ++e) row_sum[e] += m.element[e];
        row_sum[kElements] += span;
        row_count += 1;
      }
#pragma unroll
      for (int e = 0; e <= kElements; ++e) sum[e] += row_sum[e];
      count += row_count;
    }
    if (by_warp) {
#pragma unroll
      for (int e = 0; e <= kElements; ++e) sum[e] = sum_of_warp(sum[e]);
      count = sum_of_warp(count);
      if (lane != 0) return;
    }
    const bool for_filter = kernel.invalid == InvalidPixels::to_zero;
    const float empty = for_filter ? 0 : kNaN;
    const float scale = count > 0 ? 1 / count : empty;
    float* out = kernel.cells.at(0, kernel.rows.begin + row) + column;
#pragma unroll
    for (int e = 0; e < kElements; ++e) out[e * kernel.cells.plane_pitch] = sum[e] * scale;
    if (for_filter) out[kElements * kernel.cells.plane_pitch] = sum[kElements] * scale;
    if (kernel.share_of_one > 0)
      out[kElements * kernel.cells.plane_pitch] = count * kernel.share_of_one;
  }
};

/// A block takes `width` columns of one row. Its threads sum down those columns and their margins
/// into shared memory, and then across.
template <int kElements>
__global__ void __launch_bounds__(kThreads)
    boxcar(const BoxcarKernel kernel, const int width, const unsigned strips) {
  __shared__ float down[kElements + 1][kThreads / 2 + 2 * kLongestReach];
  const Index row = kernel.rows.begin + blockIdx.x / strips;
  const Index first = Index{blockIdx.x % strips} * width;
  const int count = min(Index{width}, kernel.image.columns - first);
  const int reach = kernel.reach.columns;
  const int thread = threadIdx.x;
  const Range rows = kernel.rows_around(row, kernel.reach.rows);
  for (int i = thread; i < count + 2 * reach; i += kThreads) {
    float sum[kElements + 1]{};
    for (Index r = rows.begin; r < rows.end; ++r) {
      const float* values = kernel.cells.at(0, r) + first - reach + i;
#pragma unroll
      for (int e = 0; e < kElements; ++e) sum[e] += __ldg(values + e * kernel.cells.plane_pitch);
      sum[kElements] += __ldg(values + kElements * kernel.cells.plane_pitch) > 0 ? 1.0F : 0.0F;
    }
#pragma unroll
    for (int e = 0; e <= kElements; ++e) down[e][i] = sum[e];
  }
  __syncthreads();
  if (thread >= count) return;
  float sum[kElements + 1]{};
  for (int offset = 0; offset <= 2 * reach; ++offset) {
#pragma unroll
    for (int e = 0; e <= kElements; ++e) sum[e] += down[e][thread + offset];
  }
  const bool valid = kernel.cells.at(kElements, row)[first + thread] > 0;
  const float scale = valid ? 1 / sum[kElements] : kNaN;
  float* out = kernel.filtered.at(0, row) + first + thread;
#pragma unroll
  for (int e = 0; e < kElements; ++e) out[e * kernel.filtered.plane_pitch] = sum[e] * scale;
  if (kernel.share_of_one > 0)
    out[kElements * kernel.filtered.plane_pitch] = sum[kElements] * kernel.share_of_one;
}

struct RefinedLeeCell {
  RefinedLeeKernel kernel;

  __device__ void operator()(Index row, Index column) const {
    RefinedLee<1>(kernel, kernel.rows.begin + row, column).run(1);
  }
};

/// In the full format a thread's values are far from its neighbour's, so they pass through shared
/// memory and leave in coalesced stores.
template <class Loader>
__global__ void __launch_bounds__(kThreads) store(const StoreKernel kernel) {
  constexpr int kElements = Loader::kElements;
  const Index first = Index{blockIdx.x} * kThreads;
  const int count = min(Index{kThreads}, kernel.count - first);
  const int thread = threadIdx.x;
  const auto m = Loader::load(kernel.pixels, first + min(thread, count - 1));
  if (!kernel.full) {
    if (thread >= count) return;
#pragma unroll
    for (int e = 0; e < kElements; ++e) {
      kernel.output[kernel.placement.of(e, first + thread)] = m.element[e];
    }
    return;
  }
  if constexpr (requires { m.at(0, 0); }) {
    constexpr int kOrder = Loader::kOrder;
    constexpr int kPitch = kElements | 1;  // Odd, against bank conflicts.
    __shared__ float2 tile[kPitch * kThreads];
#pragma unroll
    for (int e = 0; e < kElements; ++e) {
      const Complex64 value = m.at(e / kOrder, e % kOrder);
      tile[thread * kPitch + e] = {value.re, value.im};
    }
    __syncthreads();
    float2* out = reinterpret_cast<float2*>(kernel.output) + first * kElements;
#pragma unroll
    for (int pass = 0; pass < kElements; ++pass) {
      const int i = pass * kThreads + thread;
      if (i < count * kElements) __stcs(out + i, tile[i + i / kElements * (kPitch - kElements)]);
    }
  }
}

}  // namespace

void run_on_cuda(const LookKernel& kernel, CUstream_st* stream) {
  const bool by_warp = kernel.looks.columns >= kWarp / 2;
  const Index threads = kernel.columns * (by_warp ? kWarp : 1);
  with_loader(kernel.pixels, [&](auto loader) {
    launch_cells({kernel.rows.size(), threads}, block_for(threads), stream,
                 LookCell<decltype(loader)>{kernel, by_warp});
  });
}

void run_on_cuda(const BoxcarKernel& kernel, CUstream_st* stream) {
  // With its margins, a strip then takes one pass of the block.
  const int width = std::max<Index>(kThreads - 2 * kernel.reach.columns, kThreads / 2);
  const Index strips = divide_up(kernel.image.columns, width);
  constexpr decltype(&boxcar<1>) kOfFew[]{boxcar<1>, boxcar<2>, boxcar<3>, boxcar<4>};
  auto* filter = kernel.elements == 9 ? boxcar<9> : boxcar<16>;
  if (kernel.elements <= 4) filter = kOfFew[kernel.elements - 1];
  filter<<<strips * kernel.rows.size(), kThreads, 0, stream>>>(kernel, width, strips);
}

void run_on_cuda(const RefinedLeeKernel& kernel, CUstream_st* stream) {
  launch_cells({kernel.rows.size(), kernel.image.columns}, {8, 32}, stream, RefinedLeeCell{kernel});
}

void run_on_cuda(const StoreKernel& kernel, CUstream_st* stream) {
  with_loader(kernel.pixels, [&](auto loader) {
    store<decltype(loader)><<<divide_up(kernel.count, kThreads), kThreads, 0, stream>>>(kernel);
  });
}

}  // namespace gpuproc::polsar
