#include <cuda_fp16.h>

#include "kernels/common/grid.cuh"
#include "kernels/phase_link/cell.hpp"

/// The sums over a pixel's neighbours are a matrix product, which tensor cores take in half
/// precision. Each pixel is scaled by a power of two, so its samples are rounded only once, to 11
/// bits. The products are exact and are summed in single precision.
namespace gpuproc::polsar {
namespace {

constexpr int kWarp = 32;
constexpr int kWarpsInBlock = 4;
constexpr unsigned kAllLanes = 0xffffffffU;

/// The first kRows lanes of a warp, with one row of a matrix each.
template <int kRows>
struct WarpTeam {
  static constexpr int kSize = kRows;
  static constexpr int kLanes = 1;
  static constexpr unsigned kMembers = kAllLanes >> (kWarp - kRows);
  int lane;

  GPUPROC_HOST_DEVICE int row(int /*lane*/) const { return lane; }
  GPUPROC_HOST_DEVICE void sync() const {
#ifdef __CUDA_ARCH__
    __syncwarp(kMembers);
#endif
  }
  GPUPROC_HOST_DEVICE float sum(const float (&own)[1]) const {
    float total = own[0];
#ifdef __CUDA_ARCH__
#pragma unroll
    for (int distance = kRows / 2; distance > 0; distance /= 2)
      total += __shfl_xor_sync(kMembers, total, distance);
#endif
    return total;
  }
};

__device__ unsigned word_of(__half2 pair) {
  unsigned word;
  memcpy(&word, &pair, sizeof word);
  return word;
}

/// The values that one lane holds of a pixel.
template <int kCount>
struct alignas(4 * kCount) Pairs {
  __half2 of[kCount];
};

template <int kSize>
struct GatherCell {
  Ministack stack;

  __device__ void operator()(Index /*row*/, Index pixel) const {
    Complex64 images[kSize];
    Likeness likeness = gather_pixel(stack, pixel, images);
    float largest = 0x1p-100F;
#pragma unroll
    for (const Complex64 z : images) largest = fmaxf(largest, fmaxf(fabsf(z.re), fabsf(z.im)));
    // The largest becomes 8 to 16, which leaves room for a neighbour's weight and for weak dates.
    likeness.unit = float_of(bits_of(largest) & 0x7f800000) / 8;
    stack.likeness[pixel] = likeness;
    const float scale = 1 / likeness.unit;
    auto* gathered = reinterpret_cast<Pairs<4>*>(stack.gathered) + pixel * (kSize / 4);
#pragma unroll
    for (int i = 0; i < kSize; i += 4) {
      Pairs<4> four;
#pragma unroll
      for (int k = 0; k < 4; ++k)
        four.of[k] = __floats2half2_rn(images[i + k].re * scale, images[i + k].im * scale);
      gathered[i / 4] = four;
    }
  }
};

/// Adds a (first + second) to a tile of 16 x 8 sums.
__device__ __forceinline__ void multiply(float (&sums)[4], unsigned upper, unsigned lower,
                                         unsigned first, unsigned second) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%4,%5}, {%6,%7}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(upper), "r"(lower), "r"(first), "r"(second));
#else
  // Turing's instruction is half as deep.
  for (const unsigned term : {first, second}) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(upper), "r"(lower), "r"(term));
  }
#endif
}

/// A tensor core takes four neighbours at a time. Lane l loads neighbour l % 4, and of it the
/// kSize / 8 images of the group l / 4, which serve both as rows and as columns.
template <int kSize>
__device__ __forceinline__ Census sum_products(const Ministack& stack, const Neighbourhood& window,
                                               int lane, LinkMemory<kSize>& memory) {
  constexpr int kOwn = kSize / 8;
  const auto* group =
      reinterpret_cast<const Pairs<kOwn>*>(stack.gathered) + window.corner * 8 + lane / 4;
  const int pixels = window.height * window.width;
  const float per_unit = 1 / window.own.unit;
  float sums[kOwn / 2][kOwn][4] = {};
  Census census;
#pragma unroll 1
  for (int first = 0; first < pixels; first += kWarp) {
    const int candidate = min(first + lane, pixels - 1);
    const int offset =
        candidate / window.width * static_cast<int>(stack.columns) + candidate % window.width;
    Likeness other = stack.likeness[window.corner + offset];
    if (first + lane >= pixels) other.dates = 0;
    const float ratio = other.unit * per_unit;
    const float weight =
        window.admits(window.corner + offset, other, census) ? fminf(ratio * ratio, 2048) : 0;
#pragma unroll
    for (int step = 0; step < kWarp; step += 4) {
      const Pairs<kOwn> z = group[Index{__shfl_sync(kAllLanes, offset, step + lane % 4)} * 8];
      const float own_weight = __shfl_sync(kAllLanes, weight, step + lane % 4);
      const __half2 straight = __floats2half2_rn(own_weight, own_weight);
      const __half2 crossed = __floats2half2_rn(-own_weight, own_weight);
#pragma unroll
      for (int column = 0; column < kOwn; ++column) {
        const unsigned for_real = word_of(__hmul2(z.of[column], straight));
        const unsigned for_imaginary = word_of(__hmul2(__lowhigh2highlow(z.of[column]), crossed));
#pragma unroll
        for (int row = 0; row < kOwn; row += 2) {
          multiply(sums[row / 2][column], word_of(z.of[row]), word_of(z.of[row + 1]), for_real,
                   for_imaginary);
        }
      }
    }
  }
#pragma unroll
  for (int row = 0; row < kOwn; ++row) {
#pragma unroll
    for (int column = 0; column < 2 * kOwn; ++column) {
      memory.sums[lane / 4 * kOwn + row][lane % 4 * 2 * kOwn + column] =
          sums[row / 2][column % kOwn][row % 2 * 2 + column / kOwn];
    }
  }
  const auto total = [](int count) {
#pragma unroll
    for (int distance = kWarp / 2; distance > 0; distance /= 2)
      count += __shfl_xor_sync(kAllLanes, count, distance);
    return count;
  };
  return {total(census.alike), total(census.darker), total(census.brighter)};
}

/// A warp takes one cell.
template <int kSize>
__global__ void __launch_bounds__(kWarp* kWarpsInBlock, 4)
    link_cells(const __grid_constant__ LinkKernel kernel) {
  __shared__ LinkMemory<kSize> memories[kWarpsInBlock];
  const int lane = threadIdx.x % kWarp;
  const int warp = threadIdx.x / kWarp;
  const Index number = Index{blockIdx.x} * kWarpsInBlock + warp;
  const Extent cell{kernel.cell_rows.begin + number / kernel.cell_columns(),
                    number % kernel.cell_columns()};
  if (cell.rows >= kernel.cell_rows.end) return;
  const Neighbourhood window(kernel, cell.rows, cell.columns);
  const Census census = sum_products(kernel.stack, window, lane, memories[warp]);
  __syncwarp();
  if (lane >= kSize) return;
  CellLinker(kernel, WarpTeam<kSize>{lane}, memories[warp], window, census, cell).run();
}

}  // namespace

void run_on_cuda(const GatherKernel& kernel, CUstream_st* stream) {
  const Extent pixels{1, kernel.stack.rows.size() * kernel.stack.columns};
  if (kernel.stack.padded_images() == 16) {
    launch_cells(pixels, {1, 128}, stream, GatherCell<16>{kernel.stack});
  } else {
    launch_cells(pixels, {1, 128}, stream, GatherCell<32>{kernel.stack});
  }
}

void run_on_cuda(const LinkKernel& kernel, CUstream_st* stream) {
  const Index blocks = divide_up(kernel.cell_rows.size() * kernel.cell_columns(), kWarpsInBlock);
  auto* link = kernel.stack.padded_images() == 16 ? link_cells<16> : link_cells<32>;
  link<<<blocks, kWarp * kWarpsInBlock, 0, stream>>>(kernel);
}

}  // namespace gpuproc::polsar
