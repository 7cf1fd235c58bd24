#pragma once

#include "kernels/lags/kernel.hpp"

namespace gpuproc::lags {

/// The sum of the shares of some neighbouring threads, for each of them. Whole warps must call it.
template <int Lanes, class Value>
__device__ Value total_of_lanes(Value share) {
  for (int other = Lanes / 2; other > 0; other /= 2) share += __shfl_xor_sync(~0U, share, other);
  return share;
}

template <int Lanes>
__device__ Complex128 total_of_lanes(Complex128 share) {
  return {total_of_lanes<Lanes>(share.re), total_of_lanes<Lanes>(share.im)};
}

/// A warp's sums over pulses of left(pulse, row) * right(pulse, column), in double precision.
class WarpProduct {
 public:
  static constexpr int kRows = 16;
  static constexpr int kColumns = 32;
  static_assert(kColumns <= kLagOverrun);

  /// Rows from `rows` on may stay zero. All threads of the warp must call this together. `left` and
  /// `right` only load, and return an object whose call gives the value: so the next pulses' loads
  /// are under way while these pulses are multiplied.
  template <class Left, class Right>
  __device__ void add(int begin, int end, int rows, const Left& left, const Right& right) {
    if (begin == end) return;
    decltype(left(0, 0)) lefts[kDown];
    decltype(right(0, 0)) rights[kAcross];
    const auto load = [&](int first) {
      const int pulse = min(first + lane() % kDepth, end - 1);
#pragma unroll
      for (int i = 0; i < kDown; ++i) lefts[i] = left(pulse, lane() / kDepth + Index{i * kSide});
#pragma unroll
      for (int j = 0; j < kAcross; ++j)
        rights[j] = right(pulse, lane() / kDepth + Index{j * kSide});
    };
    load(begin);
#pragma unroll 1
    for (int first = begin; first < end; first += kDepth) {
      Complex128 a[kDown];
      double b_re[kAcross];
      double b_im[kAcross];
#pragma unroll
      for (int i = 0; i < kDown; ++i)
        a[i] = first + lane() % kDepth < end ? lefts[i]() : Complex128{};
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        b_re[j] = rights[j]().re;
        b_im[j] = rights[j]().im;
      }
      load(first + kDepth);
#pragma unroll
      for (int i = 0; i < kDown; ++i) {
        if (i > 0 && i * kSide >= rows) continue;
        multiply_add(a[i].re, b_re, re_[i]);
        multiply_add(a[i].re, b_im, im_[i]);
        multiply_add(-a[i].im, b_im, re_[i]);
        multiply_add(a[i].im, b_re, im_[i]);
      }
    }
  }

  /// Calls visit(row, column, sum) for this thread's share of the sums.
  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
#pragma unroll
    for (int n = 0; n < 2 * kDown * kAcross; ++n) {
      const int i = n / 2 / kAcross;
      const int j = n / 2 % kAcross;
      visit(i * kSide + lane() % kDepth * 2 + n % 2, j * kSide + lane() / kDepth,
            Complex128{re_[i][j][n % 2], im_[i][j][n % 2]});
    }
  }

 private:
  /// The tensor cores multiply 8 x 4 by 4 x 8 values, of which each thread holds one.
  static constexpr int kSide = 8;
  static constexpr int kDepth = 4;
  static constexpr int kDown = kRows / kSide;
  static constexpr int kAcross = kColumns / kSide;

  __device__ static int lane() { return threadIdx.x % 32; }

  __device__ static void multiply_add(double a, const double (&b)[kAcross],
                                      double (&sums)[kAcross][2]) {
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
#if __CUDA_ARCH__ >= 900
      if (j % 2 == 1) continue;  // Two at once are twice as fast here.
      asm volatile(
          "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, "
          "%1, %2, %3};"
          : "+d"(sums[j][0]), "+d"(sums[j][1]), "+d"(sums[j | 1][0]), "+d"(sums[j | 1][1])
          : "d"(b[j]), "d"(b[j | 1]), "d"(a));
#elif __CUDA_ARCH__ >= 800
      asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                   : "+d"(sums[j][0]), "+d"(sums[j][1])
                   : "d"(b[j]), "d"(a));
#else
      for (int n = 0; n < 2 * kDepth; ++n) {
        sums[j][n / kDepth] += __shfl_sync(~0U, b[j], n % kDepth, kDepth) *
                               __shfl_sync(~0U, a, lane() % kDepth * 2 * kDepth + n);
      }
#endif
    }
  }

  double re_[kDown][kAcross][2] = {};
  double im_[kDown][kAcross][2] = {};
};

}  // namespace gpuproc::lags
