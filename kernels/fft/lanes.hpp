#pragma once

#include <cstring>

#include "core/index.hpp"
#include "kernels/fused/terms.hpp"

// The lanes are independent, and must stay a loop until the vectoriser has seen them.
#ifdef __clang__
#define GPUPROC_EACH_LANE
#else
#define GPUPROC_EACH_LANE _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

/// The vectors of the CPU's FFT, which works on 16 series at once.
namespace gpuproc::lanes {

constexpr int kLanes = 16;

/// One value of each series.
struct alignas(64) Lanes {
  float re[kLanes];
  float im[kLanes];
};

/// Half of the lanes. A vector that is wider than AVX2's registers would go through the stack.
constexpr int kHalf = kLanes / 2;
using Half = float __attribute__((vector_size(kHalf * sizeof(float)), may_alias, aligned(4)));

GPUPROC_HOST_DEVICE Half& half_at(void* first) { return *static_cast<Half*>(first); }
GPUPROC_HOST_DEVICE const Half& half_at(const void* first) {
  return *static_cast<const Half*>(first);
}

/// The complex values of half of the lanes.
struct Halves {
  Half re;
  Half im;
};

GPUPROC_HOST_DEVICE Halves halves_at(const Lanes& lanes, int lane) {
  return {half_at(lanes.re + lane), half_at(lanes.im + lane)};
}

/// The order in which neighbours lie in half of the lanes. Shuffles that stay within 16 bytes give
/// it, and those cost half as much as others.
constexpr int kOrder[kHalf] = {0, 1, 4, 5, 2, 3, 6, 7};

GPUPROC_HOST_DEVICE Halves load(const Complex64* values) {
  const Half low = half_at(values);
  const Half high = half_at(values + kHalf / 2);
  return {__builtin_shufflevector(low, high, 0, 2, 8, 10, 4, 6, 12, 14),
          __builtin_shufflevector(low, high, 1, 3, 9, 11, 5, 7, 13, 15)};
}

/// The factor is Halves, or one complex value for all lanes.
GPUPROC_HOST_DEVICE Halves operator*(const Halves& a, const auto& factor) {
  return {a.re * factor.re - a.im * factor.im, a.re * factor.im + a.im * factor.re};
}

/// Swaps the rows and columns of a square. Compilers would move its values singly.
GPUPROC_HOST_DEVICE void transpose(Half (&rows)[kHalf]) {
  Half fours[kHalf];
  GPUPROC_UNROLL
  for (int i = 0; i < kHalf; i += 4) {
    const Half low = __builtin_shufflevector(rows[i], rows[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    const Half high = __builtin_shufflevector(rows[i], rows[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    const Half next_low =
        __builtin_shufflevector(rows[i + 2], rows[i + 3], 0, 8, 1, 9, 4, 12, 5, 13);
    const Half next_high =
        __builtin_shufflevector(rows[i + 2], rows[i + 3], 2, 10, 3, 11, 6, 14, 7, 15);
    fours[i] = __builtin_shufflevector(low, next_low, 0, 1, 8, 9, 4, 5, 12, 13);
    fours[i + 1] = __builtin_shufflevector(low, next_low, 2, 3, 10, 11, 6, 7, 14, 15);
    fours[i + 2] = __builtin_shufflevector(high, next_high, 0, 1, 8, 9, 4, 5, 12, 13);
    fours[i + 3] = __builtin_shufflevector(high, next_high, 2, 3, 10, 11, 6, 7, 14, 15);
  }
  GPUPROC_UNROLL
  for (int i = 0; i < 4; ++i) {
    rows[i] = __builtin_shufflevector(fours[i], fours[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    rows[i + 4] = __builtin_shufflevector(fours[i], fours[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
}

}  // namespace gpuproc::lanes
