#pragma once

#include "kernels/nonlocal/padded.cuh"

/// Non-local means for the usual 3 x 3 patch, in registers. A thread takes a few pixels of one
/// column, and slides a window of as many neighbours down past them, so that each load serves all
/// of them. A warp's lanes are neighbouring columns, and a block's warps lie one below the other.
/// The pixels at a block's rim only serve the patches of the others.
namespace gpuproc::polsar {

constexpr int kStripRows = 6;
constexpr int kStripsInBlock = 8;
static_assert(kStripsInBlock * kStripRows == kGpuTileRows + 2);
/// A patch's terms are multiplied, so that it takes one logarithm. From this distance on, their
/// product overflows.
constexpr float kLargestStripLimit = 170;

/// What the strips above and below need of a strip.
struct StripEnds {
  float first_root[kWarp];
  float last_root[kWarp];
  float first_counted[kWarp];
  float last_counted[kWarp];
};

/// With two, one barrier for each neighbour is enough.
using EndsInTurn = StripEnds[2];
static_assert(kStripRows % 2 == 0);

template <class Elements>
class Strip {
 public:
  /// The strip's first pixel is at `y` and `x` in the padded copy.
  __device__ Strip(const NonLocalKernel& kernel, const Padded<Elements>& padded, Index y, Index x,
                   EndsInTurn* ends)
      : padded_(padded),
        y_(y),
        x_(x),
        search_(kernel.search_reach),
        bits_limit_(kernel.limit / (2 * std::numbers::ln2_v<float>)),
        decay_(-2 / kernel.limit),
        ends_(ends) {
    float largest = 0x1p-100F;
#pragma unroll
    for (int r = 0; r < kStripRows; ++r) {
      own_[r] = padded.load(padded.at(y + r, x));
      largest = larger(largest, own_[r].gauge);
    }
    // A power of two, so that it changes no digit, whichever pixels share the strip.
    const float common = float_of(bits_of(largest) & 0x7f800000);
    over_common_ = 1 / common;
#pragma unroll
    for (int r = 0; r < kStripRows; ++r) {
      own_[r].gauge *= common / 2;
      own_[r].m = times(own_[r].m, own_[r].gauge);
    }
  }

  [[nodiscard]] __device__ bool has_comparable() const {
    bool any = false;
#pragma unroll
    for (int r = 0; r < kStripRows; ++r) any |= own_[r].gauge > 0;
    return any;
  }

  /// With kWhole, every pixel that the block meets can be compared. Both forms round alike, since
  /// chunks decide which one a pixel gets.
  template <bool kWhole>
  __device__ void add_neighbours() {
#pragma unroll 1
    for (int right = -search_; right <= search_; ++right) {
      add_column<kWhole>(right);
      __syncthreads();
    }
  }

  /// Writes its pixel `r` at that place in the image.
  __device__ void write(const NonLocalKernel& kernel, int r, Index row, Index column) const {
    write_mean(kernel, row, column, padded_.load(padded_.at(y_ + r, x_)).m, total_[r], weights_[r],
               best_[r]);
  }

 private:
  /// The roots of one neighbour's terms, and 1 for each that counts, from the row above the strip.
  struct Terms {
    float root[kStripRows + 2];
    float counted[kStripRows + 2];
  };
  using Window = Pixel<Elements>[kStripRows];

  template <bool kWhole>
  __device__ void add_column(int right) {
    const float4* next = padded_.at(y_ - search_, x_ + right);
    Window window;
#pragma unroll
    for (int r = 0; r + 1 < kStripRows; ++r) window[r] = take(next);
    const int centre = right == 0 ? 0 : search_ + 1;
#pragma unroll 1
    for (int down = -search_; down <= search_;) {
      // Unrolled, the window turns without moving any register.
#pragma unroll
      for (int turn = 0; turn < kStripRows; ++turn, ++down) {
        if (down > search_) break;
        window[(turn + kStripRows - 1) % kStripRows] = take(next);
        const Terms terms = compare<kWhole>(window, turn);
        __syncthreads();
        add<kWhole>(terms, window, turn, down == centre ? 0 : bits_limit_);
      }
    }
  }

  /// Loads a neighbour, and moves on to the one below. Its gauge becomes the factor that completes
  /// det(own gauge * (A + B)) to a term's root.
  __device__ Pixel<Elements> take(const float4*& next) const {
    Pixel<Elements> pixel = padded_.load(next);
    // Written plainly, this sum is turned into a multiplication for each load.
    asm("add.s64 %0, %0, %1;" : "+l"(next) : "l"(padded_.row_bytes));
    const float ratio = pixel.gauge * over_common_;
    pixel.gauge = ratio;
#pragma unroll
    for (int i = 1; i < kOrderOf<Elements>; ++i) pixel.gauge *= ratio;
    return pixel;
  }

  __device__ static float left(float value) { return __shfl_up_sync(~0U, value, 1); }
  __device__ static float right(float value) { return __shfl_down_sync(~0U, value, 1); }

  template <bool kWhole>
  __device__ Terms compare(const Window& window, int turn) const {
    Terms terms;
#pragma unroll
    for (int r = 0; r < kStripRows; ++r) {
      const Pixel<Elements>& other = window[(turn + r) % kStripRows];
      Elements sum;
#pragma unroll
      for (int e = 0; e < Elements::kElements; ++e) {
        sum.element[e] = fmaf(other.m.element[e], own_[r].gauge, own_[r].m.element[e]);
      }
      const float root = determinant(sum) * other.gauge;
      const bool comparable = kWhole || fminf(own_[r].gauge, other.gauge) > 0;
      terms.root[r + 1] = comparable ? root : 1;
      terms.counted[r + 1] = comparable ? 1 : 0;
    }
    StripEnds& ends = ends_[0][turn % 2];
    ends.first_root[threadIdx.x] = terms.root[1];
    ends.last_root[threadIdx.x] = terms.root[kStripRows];
    if constexpr (!kWhole) {
      ends.first_counted[threadIdx.x] = terms.counted[1];
      ends.last_counted[threadIdx.x] = terms.counted[kStripRows];
    }
    return terms;
  }

  /// Only patches below `bound` count, so the centre can be passed over without a branch.
  template <bool kWhole>
  __device__ void add(Terms terms, const Window& window, int turn, float bound) {
    auto& [roots, counted] = terms;
    const StripEnds& above = ends_[-1][turn % 2];
    const StripEnds& below = ends_[1][turn % 2];
    roots[0] = above.last_root[threadIdx.x];
    roots[kStripRows + 1] = below.first_root[threadIdx.x];
    if constexpr (!kWhole) {
      counted[0] = above.last_counted[threadIdx.x];
      counted[kStripRows + 1] = below.first_counted[threadIdx.x];
    }
#pragma unroll
    for (int r = 0; r < kStripRows; ++r) {
      const float column = roots[r] * roots[r + 1] * roots[r + 2];
      float bits;
      asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(bits) : "f"(left(column) * right(column) * column));
      if constexpr (!kWhole) {
        const float some = counted[r] + counted[r + 1] + counted[r + 2];
        const float count = some + left(some) + right(some);
        bits = count == 9 ? bits : __fdividef(9 * bits, count);
        bits = counted[r + 1] > 0 ? bits : INFINITY;
      }
      float weight;
      asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(weight) : "f"(decay_ * bits));
      // A root that has lost all its digits is 0 or far from it, and fails this test either way.
      weight = fabsf(bits) < bound ? weight : 0;
      const Elements& other = window[(turn + r) % kStripRows].m;
#pragma unroll
      for (int e = 0; e < Elements::kElements; ++e) {
        total_[r].element[e] = fmaf(weight, other.element[e], total_[r].element[e]);
      }
      weights_[r] += weight;
      best_[r] = fmaxf(best_[r], weight);
    }
  }

  const Padded<Elements>& padded_;
  Index y_;
  Index x_;
  int search_;
  float bits_limit_;  // The limit, for the binary logarithm of a patch's roots.
  float decay_;
  float over_common_;
  EndsInTurn* ends_;                 // This strip's, between those of its neighbours.
  Pixel<Elements> own_[kStripRows];  // Each matrix times its gauge, with the common factor in it.
  Elements total_[kStripRows]{};
  float weights_[kStripRows]{};
  float best_[kStripRows]{};
};

/// True if every pixel of that part of the padded copy can be compared. The block shares the work.
template <class Elements>
__device__ bool is_whole(const Padded<Elements>& padded, Extent size, Range rows, Range columns) {
  bool whole = rows.end <= size.rows;
  for (Index y = rows.begin + threadIdx.y; y < min(rows.end, size.rows); y += blockDim.y) {
    for (Index x = columns.begin + threadIdx.x; x < columns.end; x += kWarp)
      whole &= padded.load(padded.at(y, x)).gauge > 0;
  }
  return __syncthreads_and(whole) != 0;
}

template <class Elements>
__global__ void __launch_bounds__(kWarp* kStripsInBlock, 1)
    filter_strips(const NonLocalKernel kernel, const Padded<Elements> padded,
                  const unsigned across) {
  constexpr int kRows = kStripsInBlock * kStripRows;
  // The rim reads the first and the last pair, which nothing writes, and its results are dropped.
  __shared__ EndsInTurn ends[kStripsInBlock + 2];
  const int search = kernel.search_reach;
  const Extent size = kernel.padded_size();
  // Blocks at the image's edge are the slowest, so the last row of them starts first.
  const unsigned number = (blockIdx.x + gridDim.x - across) % gridDim.x;
  const Index top = Index{number / across} * kGpuTileRows;
  const Index left = Index{number % across} * (kWarp - 2);
  const int first = threadIdx.y * kStripRows;
  // Strips past the last row still take part in the barriers.
  const Index row = min(top + first, kernel.rows.size() + 2);
  Strip<Elements> strip(kernel, padded, row + search, left + threadIdx.x + search,
                        ends + threadIdx.y + 1);
  if (is_whole(padded, size, {top, top + kRows + 2 * search}, {left, left + kWarp + 2 * search})) {
    strip.template add_neighbours<true>();
  } else if (__syncthreads_or(strip.has_comparable()) != 0) {
    strip.template add_neighbours<false>();
  }
  if (threadIdx.x == 0 || threadIdx.x == kWarp - 1) return;
#pragma unroll
  for (int r = 0; r < kStripRows; ++r) {
    if (first + r > 0 && first + r < kRows - 1)
      strip.write(kernel, r, kernel.rows.begin + row + r - 1, left + threadIdx.x - 1);
  }
}

}  // namespace gpuproc::polsar
