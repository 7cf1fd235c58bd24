#include "kernels/common/grid.cuh"
#include "kernels/nonlocal/strips.cuh"

namespace gpuproc::polsar {
namespace {

constexpr int kBlockRows = 16;

template <class Elements>
struct PadCell {
  NonLocalKernel kernel;
  Padded<Elements> padded;

  __device__ void operator()(Index y, Index x) const {
    padded.store(padded.at(y, x), padded_pixel<Elements>(kernel, y, x));
  }
};

/// Filters with a patch of any size. A thread compares one pixel with each of its neighbours in
/// turn, and the block shares the results to sum them over patches. So the threads at its rim only
/// serve the others.
template <class Elements>
__global__ void __launch_bounds__(kWarp* kBlockRows, 2)
    filter(const NonLocalKernel kernel, const Padded<Elements> padded, const unsigned across) {
  __shared__ float sums[2][kBlockRows][kWarp];
  __shared__ unsigned comparables[2][kBlockRows];
  const int reach = kernel.patch_reach;
  const int search = kernel.search_reach;
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const bool inner_row = y >= reach && y < kBlockRows - reach;
  const float area = (2 * reach + 1) * (2 * reach + 1);
  const float scale = area / kernel.limit;
  const unsigned window = ((2U << 2 * reach) - 1) << max(x - reach, 0);
  const Index top = Index{blockIdx.x / across} * (kBlockRows - 2 * reach) + y;
  const Index left = Index{blockIdx.x % across} * (kWarp - 2 * reach) + x;
  const float4* at = padded.at(top + search, left + search);

  const Pixel<Elements> own = padded.load(at);
  const float square = own.gauge * own.gauge;
  const float over_gauge = 1 / own.gauge;
  const Elements unit = times(own.m, square);
  Elements total{};
  float weights = 0;
  float best = 0;
  int turn = 0;
  for (int down = -search; down <= search; ++down) {
    for (int right = -search; right <= search; ++right) {
      if (down == 0 && right == 0) continue;
      const Pixel<Elements> other =
          padded.load(padded.at(top + search + down, left + search + right));
      const bool comparable = smaller(own.gauge, other.gauge) > 0;
      const float found =
          dissimilarity(likelihood_root(unit, square, other.m, other.gauge * over_gauge));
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
  write_mean(kernel, kernel.rows.begin + top - reach, left - reach, padded.load(at).m, total,
             weights, best);
}

}  // namespace

void run_on_cuda(const NonLocalKernel& kernel, CUstream_st* stream) {
  with_matrix_type(kernel.kind, [&](auto type) {
    using Elements = decltype(type);
    const Extent size = kernel.padded_size();
    const Padded<Elements> padded(kernel);
    launch_cells(size, block_for(size.columns), stream, PadCell<Elements>{kernel, padded});
    const Index across = divide_up(kernel.image.columns, kWarp - 2 * kernel.patch_reach);
    if (kernel.patch_reach == 1 && kernel.limit < kLargestStripLimit) {
      const Index down = divide_up(kernel.rows.size(), kGpuTileRows);
      filter_strips<<<down * across, dim3(kWarp, kStripsInBlock), 0, stream>>>(kernel, padded,
                                                                               across);
      return;
    }
    const Index down = divide_up(kernel.rows.size(), kBlockRows - 2 * kernel.patch_reach);
    filter<<<down * across, dim3(kWarp, kBlockRows), 0, stream>>>(kernel, padded, across);
  });
}

}  // namespace gpuproc::polsar
