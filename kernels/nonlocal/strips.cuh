#pragma once

#include "kernels/nonlocal/padded.cuh"

/// Non-local means for the usual 3 x 3 patch, in registers. A thread takes a few pixels of one
/// column, and slides a window of as many neighbours down past them, so that each load serves all
/// of them. The lanes of a warp are neighbouring columns, and need no barrier to share results.
namespace gpuproc::polsar {

constexpr int kStripRows = 4;
constexpr int kStripsInBlock = 4;
/// A patch's terms are multiplied, so that it takes one logarithm. From this distance on, their
/// product overflows.
constexpr float kLargestStripLimit = 170;

template <class Elements>
class Strip {
 public:
  /// `at` is the pixel above the first, in the padded copy.
  __device__ Strip(const NonLocalKernel& kernel, const Padded<Elements>& padded, Index at)
      : padded_(padded),
        at_(at),
        width_(kernel.padded_size().columns),
        search_(kernel.search_reach),
        scale_(2 / kernel.limit) {
    float largest = 0x1p-100F;
#pragma unroll
    for (int r = 0; r < kTerms; ++r) {
      own_[r] = padded.load(at + r * width_);
      largest = larger(largest, own_[r].gauge);
    }
    // A power of two, so that it changes no digit, whichever pixels share the strip.
    const float common = float_of(bits_of(largest) & 0x7f800000);
    over_common_ = 1 / common;
#pragma unroll
    for (int r = 0; r < kTerms; ++r) {
      own_[r].gauge *= common / 2;
      own_[r].m = times(own_[r].m, own_[r].gauge);
    }
  }

  /// True if every pixel that the warp will meet can be compared.
  __device__ bool is_whole() const {
    bool whole = true;
    for (int row = -search_; row < kTerms + search_; ++row) {
      for (int right = -search_; right < search_ + kWarp; right += kWarp) {
        whole &= padded_.load(at_ + row * width_ + min(right, search_)).gauge > 0;
      }
    }
    return __all_sync(~0U, whole);
  }

  /// Both forms round alike, since chunks decide which one a pixel gets.
  template <bool kWhole>
  __device__ void add_neighbours() {
#pragma unroll 1
    for (int right = -search_; right <= search_; ++right) {
      Index next = at_ - search_ * width_ + right;
      Pixel<Elements> window[kTerms];
#pragma unroll
      for (int r = 0; r + 1 < kTerms; ++r, next += width_) window[r] = neighbour(next);
#pragma unroll 1
      for (int down = -search_; down <= search_;) {
        // Unrolled, the window turns without moving any register.
#pragma unroll
        for (int turn = 0; turn < kTerms; ++turn, ++down, next += width_) {
          if (down > search_) break;
          window[(turn + kTerms - 1) % kTerms] = neighbour(next);
          add<kWhole>(window, turn, down == 0 && right == 0 ? -INFINITY : 1.0F);
        }
      }
    }
  }

  __device__ void write(const NonLocalKernel& kernel, Index row, Index column) const {
#pragma unroll
    for (int r = 0; r < kStripRows; ++r) {
      write_mean(kernel, row + r, column, padded_.load(at_ + (r + 1) * width_).m, total_[r],
                 weights_[r], best_[r]);
    }
  }

 private:
  static constexpr int kTerms = kStripRows + 2;

  /// Its gauge becomes the factor that completes det(own gauge * (A + B)) to a term's root.
  __device__ Pixel<Elements> neighbour(Index at) const {
    Pixel<Elements> pixel = padded_.load(at);
    const float ratio = pixel.gauge * over_common_;
    pixel.gauge = ratio;
#pragma unroll
    for (int i = 1; i < kOrderOf<Elements>; ++i) pixel.gauge *= ratio;
    return pixel;
  }

  __device__ static float left(float value) { return __shfl_up_sync(~0U, value, 1); }
  __device__ static float right(float value) { return __shfl_down_sync(~0U, value, 1); }

  /// Only distances below `bound` count, so the centre can be passed over without a branch.
  template <bool kWhole>
  __device__ void add(const Pixel<Elements> (&window)[kTerms], int turn, float bound) {
    float roots[kTerms];
    float counted[kTerms];
#pragma unroll
    for (int r = 0; r < kTerms; ++r) {
      const Pixel<Elements>& other = window[(turn + r) % kTerms];
      Elements sum;
#pragma unroll
      for (int e = 0; e < Elements::kElements; ++e) {
        sum.element[e] = fmaf(other.m.element[e], own_[r].gauge, own_[r].m.element[e]);
      }
      const float root = determinant(sum) * other.gauge;
      const bool comparable = kWhole || fminf(own_[r].gauge, other.gauge) > 0;
      roots[r] = comparable ? (root > 0.5F ? root : INFINITY) : 1;  // See dissimilarity().
      counted[r] = comparable ? 1 : 0;
    }
#pragma unroll
    for (int r = 0; r < kStripRows; ++r) {
      const float column = roots[r] * roots[r + 1] * roots[r + 2];
      float distance;
      asm("lg2.approx.ftz.f32 %0, %1;"
          : "=f"(distance)
          : "f"(left(column) * right(column) * column));
      distance *= scale_ * std::numbers::ln2_v<float>;
      if constexpr (!kWhole) {
        const float some = counted[r] + counted[r + 1] + counted[r + 2];
        const float count = some + left(some) + right(some);
        distance = count == 9 ? distance : __fdividef(9 * distance, count);
        distance = counted[r + 1] > 0 ? distance : 1;
      }
      float weight;
      asm("ex2.approx.ftz.f32 %0, %1;"
          : "=f"(weight)
          : "f"(-std::numbers::log2e_v<float> * distance));
      weight = distance < bound ? weight : 0;
      const Elements& other = window[(turn + r + 1) % kTerms].m;
#pragma unroll
      for (int e = 0; e < Elements::kElements; ++e) {
        total_[r].element[e] = fmaf(weight, other.element[e], total_[r].element[e]);
      }
      weights_[r] += weight;
      best_[r] = fmaxf(best_[r], weight);
    }
  }

  const Padded<Elements>& padded_;
  Index at_;
  Index width_;
  int search_;
  float scale_;
  float over_common_;
  Pixel<Elements> own_[kTerms];  // Each matrix times its gauge, which has the common factor in it.
  Elements total_[kStripRows]{};
  float weights_[kStripRows]{};
  float best_[kStripRows]{};
};

template <class Elements>
__global__ void __launch_bounds__(kWarp* kStripsInBlock)
    filter_strips(const NonLocalKernel kernel, const Padded<Elements> padded,
                  const unsigned across) {
  const Index top = (Index{blockIdx.x / across} * kStripsInBlock + threadIdx.y) * kStripRows;
  const Index left = Index{blockIdx.x % across} * (kWarp - 2) + threadIdx.x;
  if (top >= kernel.rows.size()) return;
  const int search = kernel.search_reach;
  Strip<Elements> strip(kernel, padded,
                        (top + search) * kernel.padded_size().columns + left + search);
  if (strip.is_whole()) {
    strip.template add_neighbours<true>();
  } else {
    strip.template add_neighbours<false>();
  }
  if (threadIdx.x > 0 && threadIdx.x < kWarp - 1)
    strip.write(kernel, kernel.rows.begin + top, left - 1);
}

}  // namespace gpuproc::polsar
