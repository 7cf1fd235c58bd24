#pragma once

#include "kernels/nonlocal/similarity.hpp"

namespace gpuproc::polsar {

constexpr int kWarp = 32;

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
__device__ void write_mean(const NonLocalKernel& kernel, Index row, Index column,
                           const Elements& centre, const Elements& total, float weights,
                           float best) {
  if (row >= kernel.rows.end || column >= kernel.image.columns) return;
#pragma unroll
  for (int e = 0; e < Elements::kElements; ++e) {
    const float mean = weighted_mean(centre.element[e], total.element[e], weights, best);
    kernel.filtered.at(e, row)[column] = centre.span() > 0 ? mean : kNaN;
  }
}

}  // namespace gpuproc::polsar
