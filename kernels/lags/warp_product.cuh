#pragma once

#include "kernels/common/geometry.hpp"

namespace gpuproc::lags {

/// The sum of the shares of some neighbouring threads, for each of them.
template <int Lanes, class Value>
__device__ Value total_of_lanes(Value share) {
  const unsigned members = ~0U >> (32 - Lanes) << (threadIdx.x % 32 / Lanes * Lanes);
  for (int other = Lanes / 2; other > 0; other /= 2)
    share += __shfl_xor_sync(members, share, other);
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

  /// Rows from `rows` on may stay zero. All threads of the warp must call this together.
  template <class Left, class Right>
  __device__ void add(int begin, int end, int rows, const Left& left, const Right& right) {
#pragma unroll 2
    for (int first = begin; first < end; first += kDepth) {
      const int pulse = min(first + lane() % kDepth, end - 1);
      Complex128 b[kAcross];
#pragma unroll
      for (int j = 0; j < kAcross; ++j) b[j] = right(pulse, j * kSide + lane() / kDepth);
#pragma unroll
      for (int i = 0; i < kDown; ++i) {
        Complex128 a = left(pulse, i * kSide + lane() / kDepth);
        if (first + lane() % kDepth >= end) a = {};
        if (i > 0 && i * kSide >= rows) continue;
#pragma unroll
        for (int j = 0; j < kAcross; ++j) {
          multiply_add(a.re, b[j].re, re_[i][j]);
          multiply_add(a.re, b[j].im, im_[i][j]);
        }
#pragma unroll
        for (int j = 0; j < kAcross; ++j) {
          multiply_add(-a.im, b[j].im, re_[i][j]);
          multiply_add(a.im, b[j].re, im_[i][j]);
        }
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
      visit(i * kSide + lane() / kDepth, j * kSide + lane() % kDepth * 2 + n % 2,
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

  __device__ static void multiply_add(double a, double b, double (&sums)[2]) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(sums[0]), "+d"(sums[1])
                 : "d"(a), "d"(b));
#else
    for (int n = 0; n < 2 * kDepth; ++n) {
      sums[n / kDepth] += __shfl_sync(~0U, a, n % kDepth, kDepth) *
                          __shfl_sync(~0U, b, lane() % kDepth * 2 * kDepth + n);
    }
#endif
  }

  double re_[kDown][kAcross][2] = {};
  double im_[kDown][kAcross][2] = {};
};

}  // namespace gpuproc::lags
