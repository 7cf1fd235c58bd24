#pragma once

#include "kernels/covariance/kernel.hpp"

namespace gpuproc::polsar {

/// The refined Lee filter (Lee, Grunes and De Grandi 1999) on kLanes neighbours in a row: one on
/// a GPU, and several vectors' worth on a CPU.
template <int kLanes>
class RefinedLee {
 public:
  GPUPROC_HOST_DEVICE RefinedLee(const RefinedLeeKernel& kernel, Index row, Index column)
      : kernel_(kernel), row_(row), column_(column) {}

  /// Writes the first `count` lanes.
  GPUPROC_HOST_DEVICE void run(int count) {
    choose_half_window();
    Lanes pixels;
    sum_half_window(span_plane(), pixels, [](float span, int) { return span > 0 ? 1.0F : 0.0F; });
    Lanes weight;
    weigh_centre(pixels, weight);
    for (int e = 0; e < kernel_.elements; ++e) {
      Lanes sum;
      sum_half_window(e, sum, [](float value, int) { return value; });
      const float* centre = cells(e, row_);
      for (int l = 0; l < kLanes; ++l) {
        const float mean = sum[l] / pixels[l];
        sum[l] = mean + weight[l] * (centre[l] - mean);
      }
      float* filtered = kernel_.filtered.at(e, row_) + column_;
      for (int l = 0; l < count; ++l) filtered[l] = sum[l];
    }
  }

 private:
  using Lanes = float[kLanes];

  [[nodiscard]] GPUPROC_HOST_DEVICE int span_plane() const { return kernel_.elements; }

  [[nodiscard]] GPUPROC_HOST_DEVICE const float* cells(int plane, Index row) const {
    return kernel_.cells.at(plane, row) + column_;
  }

  /// The mean span of the valid pixels in one of the 3 x 3 sub-windows; NaN if it has none.
  GPUPROC_HOST_DEVICE void mean_of_sub_window(int down, int right, Lanes& mean) const {
    const int reach = kernel_.reach / 2;
    const int step = kernel_.reach - reach;
    const Range rows = kernel_.rows_around(row_ + Index{down} * step, reach);
    Lanes sum{};
    Lanes count{};
    for (Index row = rows.begin; row < rows.end; ++row) {
      const float* span = cells(span_plane(), row) + Index{right} * step;
      for (int offset = -reach; offset <= reach; ++offset) {
        for (int l = 0; l < kLanes; ++l) {
          sum[l] += span[offset + l];
          count[l] += span[offset + l] > 0 ? 1.0F : 0.0F;
        }
      }
    }
    for (int l = 0; l < kLanes; ++l) mean[l] = sum[l] / count[l];
  }

  /// Points away from the strongest of four gradients of the span, as PolSARpro does.
  GPUPROC_HOST_DEVICE void choose_half_window() {
    Lanes middle;
    mean_of_sub_window(0, 0, middle);
    Lanes gradient[4]{};
    // Each sub-window is paired with the one opposite, so that equal means cancel exactly.
    for (int side = 0; side < 4; ++side) {
      Lanes ahead;
      Lanes behind;
      mean_of_sub_window(down_of(side), right_of(side), ahead);
      mean_of_sub_window(-down_of(side), -right_of(side), behind);
      GPUPROC_UNROLLED
      for (int edge = 0; edge < 4; ++edge) {
        const int along = down_of(edge) * down_of(side) + right_of(edge) * right_of(side);
        const float sign = along > 0 ? 1.0F : -static_cast<float>(along < 0);
        for (int l = 0; l < kLanes; ++l) {
          gradient[edge][l] += sign * ((ahead[l] > 0 ? ahead[l] : middle[l]) -
                                       (behind[l] > 0 ? behind[l] : middle[l]));
        }
      }
    }
    for (int l = 0; l < kLanes; ++l) {
      float strongest = -1;
      float down = 0;
      float right = 0;
      GPUPROC_UNROLLED
      for (int edge = 0; edge < 4; ++edge) {
        const float sign = gradient[edge][l] > 0 ? -1.0F : 1.0F;
        const float strength = -sign * gradient[edge][l];
        down = strength > strongest ? sign * static_cast<float>(down_of(edge)) : down;
        right = strength > strongest ? sign * static_cast<float>(right_of(edge)) : right;
        strongest = strength > strongest ? strength : strongest;
      }
      down_[l] = down;
      right_[l] = right;
    }
  }

  /// Directions 0 to 3 are right, up and right, up, and up and left.
  GPUPROC_HOST_DEVICE static int down_of(int direction) { return direction == 0 ? 0 : -1; }
  GPUPROC_HOST_DEVICE static int right_of(int direction) {
    return direction < 2 ? 1 : 2 - direction;
  }

  /// Sums term(value, lane) over the chosen half of the window, with its dividing line.
  template <class Term>
  GPUPROC_HOST_DEVICE void sum_half_window(int plane, Lanes& result, const Term& term) const {
    const Range rows = kernel_.rows_around(row_, kernel_.reach);
    Lanes sum{};
    for (Index row = rows.begin; row < rows.end; ++row) {
      const float* values = cells(plane, row);
      const auto up = static_cast<float>(static_cast<int>(row_ - row));
      for (int offset = -kernel_.reach; offset <= kernel_.reach; ++offset) {
        for (int l = 0; l < kLanes; ++l) {
          const float value = term(values[offset + l], l);
          sum[l] += right_[l] * static_cast<float>(offset) >= down_[l] * up ? value : 0;
        }
      }
    }
    for (int l = 0; l < kLanes; ++l) result[l] = sum[l];
  }

  /// The share of the span's variance that is not speckle; NaN where the centre is invalid.
  GPUPROC_HOST_DEVICE void weigh_centre(const Lanes& pixels, Lanes& weight) const {
    Lanes over_mean;
    sum_half_window(span_plane(), over_mean, [](float span, int) { return span; });
    for (int l = 0; l < kLanes; ++l) over_mean[l] = pixels[l] / over_mean[l];
    // Relative deviations: squares of the spans themselves could overflow, or cancel.
    Lanes squares;
    sum_half_window(span_plane(), squares, [&over_mean](float span, int l) {
      const float deviation = span * over_mean[l] - 1;
      return span > 0 ? deviation * deviation : 0;
    });
    const float speckle = kernel_.speckle_variance;
    const float* centre = cells(span_plane(), row_);
    for (int l = 0; l < kLanes; ++l) {
      const float variance = squares[l] / pixels[l];
      const float texture = (variance - speckle) / (variance * (1 + speckle));
      const float share = variance > speckle ? texture : 0;
      weight[l] = centre[l] > 0 ? share : kNaN;
    }
  }

  const RefinedLeeKernel& kernel_;
  Index row_;
  Index column_;
  Lanes down_{};
  Lanes right_{};
};

}  // namespace gpuproc::polsar
