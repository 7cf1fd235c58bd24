#include "kernels/common/grid.cuh"
#include "kernels/nonlocal/similarity.hpp"

namespace gpuproc::polsar {
namespace {

constexpr int kWarp = 32;
constexpr int kBlockRows = 16;

/// The padded copy. The cache limits the filter, and serves wide loads best, so a pixel's numbers
/// lie in planes of float4, and any last two in a plane of float2.
template <class Elements>
struct Padded {
  static constexpr int kNumbers = Elements::kElements + 1;
  static constexpr int kFours = (kNumbers + 1) / 4;
  static constexpr bool kHasTwo = 4 * kFours < kNumbers;
  float4* fours;
  Index pitch;

  __device__ float2* twos() const { return reinterpret_cast<float2*>(fours + kFours * pitch); }

  __device__ void store(Index at, const Pixel<Elements>& pixel) const {
    float v[4 * kFours + 2]{};
#pragma unroll
    for (int e = 0; e < Elements::kElements; ++e) v[e] = pixel.m.element[e];
    v[kNumbers - 1] = pixel.gauge;
#pragma unroll
    for (int i = 0; i < kFours; ++i)
      fours[i * pitch + at] = {v[4 * i], v[4 * i + 1], v[4 * i + 2], v[4 * i + 3]};
    if constexpr (kHasTwo) twos()[at] = {v[4 * kFours], v[4 * kFours + 1]};
  }

  __device__ Pixel<Elements> load(Index at) const {
    float v[4 * kFours + 2]{};
#pragma unroll
    for (int i = 0; i < kFours; ++i) {
      const float4 four = __ldg(fours + i * pitch + at);
      v[4 * i] = four.x;
      v[4 * i + 1] = four.y;
      v[4 * i + 2] = four.z;
      v[4 * i + 3] = four.w;
    }
    if constexpr (kHasTwo) {
      const float2 two = __ldg(twos() + at);
      v[4 * kFours] = two.x;
      v[4 * kFours + 1] = two.y;
    }
    Pixel<Elements> pixel;
#pragma unroll
    for (int e = 0; e < Elements::kElements; ++e) pixel.m.element[e] = v[e];
    pixel.gauge = v[kNumbers - 1];
    return pixel;
  }
};

template <class Elements>
struct PadCell {
  NonLocalKernel kernel;
  Padded<Elements> padded;
  Index width;

  __device__ void operator()(Index y, Index x) const {
    padded.store(y * width + x, padded_pixel<Elements>(kernel, y, x));
  }
};

/// A thread compares one pixel with each of its neighbours in turn, and the block shares the
/// results to sum them over patches. So the threads at its rim only serve the others. A kReach
/// below zero stands for the kernel's own.
template <class Elements, int kReach>
__global__ void __launch_bounds__(kWarp* kBlockRows, 2)
    filter(const NonLocalKernel kernel, const Padded<Elements> padded, const unsigned across) {
  __shared__ float sums[2][kBlockRows][kWarp];
  __shared__ unsigned comparables[2][kBlockRows];
  const int reach = kReach < 0 ? kernel.patch_reach : kReach;
  const int search = kernel.search_reach;
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const bool inner_row = y >= reach && y < kBlockRows - reach;
  const float area = (2 * reach + 1) * (2 * reach + 1);
  const float scale = area / kernel.limit;
  const unsigned window = ((2U << 2 * reach) - 1) << max(x - reach, 0);
  const Index width = kernel.padded_size().columns;
  const Index top = Index{blockIdx.x / across} * (kBlockRows - 2 * reach) + y;
  const Index left = Index{blockIdx.x % across} * (kWarp - 2 * reach) + x;
  const Index at = (top + search) * width + left + search;

  const Pixel<Elements> own = padded.load(at);
  const float square = own.gauge * own.gauge;
  const float over_gauge = 1 / own.gauge;
  const Elements unit = times(own.m, square);
  Elements total{};
  float weights = 0;
  float best = 0;
  int turn = 0;
  for (int down = -search; down <= search; ++down) {
    const Index first = at + down * width;
    for (int right = -search; right <= search; ++right) {
      if (down == 0 && right == 0) continue;
      const Pixel<Elements> other = padded.load(first + right);
      const bool comparable = smaller(own.gauge, other.gauge) > 0;
      const float found = dissimilarity(unit, square, other.m, other.gauge * over_gauge);
      const float term = comparable ? found : 0;
      float sum = term;
      for (int i = 1; i <= reach; ++i) {
        sum += __shfl_up_sync(~0U, term, i) + __shfl_down_sync(~0U, term, i);
      }
      turn ^= 1;  // With two buffers, one barrier a neighbour is enough.
      sums[turn][y][x] = sum;
      const unsigned lanes = __ballot_sync(~0U, comparable);
      if (x == 0) comparables[turn][y] = lanes;
      __syncthreads();
      if (!inner_row) continue;
      for (int i = 1; i <= reach; ++i) sum += sums[turn][y - i][x] + sums[turn][y + i][x];
      int count = 0;
      for (int i = -reach; i <= reach; ++i) count += __popc(comparables[turn][y + i] & window);
      const float weight = comparable ? weight_of(sum, count, scale) : 0;
#pragma unroll
      for (int e = 0; e < Elements::kElements; ++e) total.element[e] += weight * other.m.element[e];
      weights += weight;
      best = larger(best, weight);
    }
  }
  if (!inner_row || x < reach || x >= kWarp - reach) return;
  const Index row = kernel.rows.begin + top - reach;
  const Index column = left - reach;
  if (row >= kernel.rows.end || column >= kernel.image.columns) return;
  const Elements centre = padded.load(at).m;
#pragma unroll
  for (int e = 0; e < Elements::kElements; ++e) {
    const float mean = weighted_mean(centre.element[e], total.element[e], weights, best);
    kernel.filtered.at(e, row)[column] = centre.span() > 0 ? mean : kNaN;
  }
}

}  // namespace

void run_on_cuda(const NonLocalKernel& kernel, CUstream_st* stream) {
  with_matrix_type(kernel.kind, [&](auto type) {
    using Elements = decltype(type);
    const Padded<Elements> padded{reinterpret_cast<float4*>(kernel.padded), kernel.padded_pitch()};
    const Extent size = kernel.padded_size();
    launch_cells(size, block_for(size.columns), stream,
                 PadCell<Elements>{kernel, padded, size.columns});
    const Index across = divide_up(kernel.image.columns, kWarp - 2 * kernel.patch_reach);
    const Index down = divide_up(kernel.rows.size(), kBlockRows - 2 * kernel.patch_reach);
    auto* run = kernel.patch_reach == 1 ? filter<Elements, 1> : filter<Elements, -1>;
    run<<<down * across, dim3(kWarp, kBlockRows), 0, stream>>>(kernel, padded, across);
  });
}

}  // namespace gpuproc::polsar
