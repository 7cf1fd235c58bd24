#pragma once

#include "kernels/nonlocal/similarity.hpp"

namespace gpuproc::polsar {

constexpr int kWarp = 32;

/// The padded copy. The cache serves wide loads best, so a pixel's numbers lie in several float4.
/// Those of a warp's pixels are interleaved, so that one address serves all of a pixel's loads.
template <class Elements>
struct Padded {
  static constexpr int kNumbers = Elements::kElements + 1;
  static constexpr int kFours = (kNumbers + 3) / 4;
  float4* fours;
  Index row_bytes;

  explicit Padded(const NonLocalKernel& kernel)
      : fours(reinterpret_cast<float4*>(kernel.padded)),
        row_bytes(kernel.padded_size().columns * kFours * sizeof(float4)) {}

  __device__ float4* at(Index y, Index x) const {
    return fours + y * (row_bytes / sizeof(float4)) + (x & -kWarp) * kFours + (x & (kWarp - 1));
  }

  __device__ static void store(float4* place, const Pixel<Elements>& pixel) {
    float v[4 * kFours]{};
#pragma unroll
    for (int e = 0; e < Elements::kElements; ++e) v[e] = pixel.m.element[e];
    v[kNumbers - 1] = pixel.gauge;
#pragma unroll
    for (int i = 0; i < kFours; ++i)
      place[i * kWarp] = {v[4 * i], v[4 * i + 1], v[4 * i + 2], v[4 * i + 3]};
  }

  __device__ static Pixel<Elements> load(const float4* place) {
    float v[4 * kFours];
#pragma unroll
    for (int i = 0; i < kFours; ++i) {
      if (4 * i + 2 < kNumbers) {
        const float4 four = __ldg(place + i * kWarp);
        std::memcpy(v + 4 * i, &four, sizeof four);
      } else {
        const float2 two = __ldg(reinterpret_cast<const float2*>(place + i * kWarp));
        std::memcpy(v + 4 * i, &two, sizeof two);
      }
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
