#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "kernels/covariance/kernel.hpp"
#include "kernels/decompose/math.hpp"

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
  static constexpr float kLargestFloat = std::numeric_limits<float>::max();

  /// Sets the lanes to minus zero: for plain zeros GCC uses a string instruction, which is slow to
  /// start.
  GPUPROC_HOST_DEVICE static void clear(Lanes& lanes) {
    for (int l = 0; l < kLanes; ++l) lanes[l] = -0.0F;
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE int span_plane() const { return kernel_.elements; }

  [[nodiscard]] GPUPROC_HOST_DEVICE const float* cells(int plane, Index row) const {
    return kernel_.cells.at(plane, row) + column_;
  }

  /// The mean span of the valid pixels in one of the 3 x 3 sub-windows; NaN if it has none.
  GPUPROC_HOST_DEVICE void mean_of_sub_window(int down, int right, Lanes& mean) const {
    const int reach = kernel_.reach / 2;
    const int step = kernel_.reach - reach;
    const Range rows = kernel_.rows_around(row_ + Index{down} * step, reach);
    Lanes sum;
    clear(sum);
    Lanes count;
    clear(count);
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

  /// The mean span of the valid pixels on the line through the centre that `edge` points across.
  GPUPROC_HOST_DEVICE void mean_of_dividing_line(int edge, Lanes& mean) const {
    Lanes sum;
    clear(sum);
    Lanes count;
    clear(count);
    for (Index step = -kernel_.reach; step <= kernel_.reach; ++step) {
      const Index row = row_ + step * right_of(edge);
      if (row < 0 || row >= kernel_.image.rows) continue;
      const float* span = cells(span_plane(), row) - step * down_of(edge);
      for (int l = 0; l < kLanes; ++l) {
        sum[l] += span[l];
        count[l] += span[l] > 0 ? 1.0F : 0.0F;
      }
    }
    for (int l = 0; l < kLanes; ++l) mean[l] = sum[l] / count[l];
  }

  /// The mean spans of the 3 x 3 sub-windows, by direction. One without a valid pixel is NaN.
  struct SubWindows {
    Lanes middle;
    Lanes ahead[4];
    Lanes behind[4];

    [[nodiscard]] GPUPROC_HOST_DEVICE float or_middle(const Lanes& mean, int l) const {
      return either(mean[l] > 0, mean[l], middle[l]);
    }
  };

  /// 1 if direction `side` points to the same side of `edge` as the edge's own, -1 if it points to
  /// the other, and 0 if it points along the dividing line.
  GPUPROC_HOST_DEVICE static float sign_of(int side, int edge) {
    const int along = down_of(edge) * down_of(side) + right_of(edge) * right_of(side);
    return along > 0 ? 1.0F : -static_cast<float>(along < 0);
  }

  /// Each lane's edge with the strongest gradient so far.
  struct StrongestEdge {
    Lanes gradient;
    Lanes ahead;  ///< The sub-window that the edge's direction points to.
    Lanes behind;
    Lanes centre;
  };

  /// Each sub-window is paired with the one opposite, so that equal means cancel exactly.
  GPUPROC_HOST_DEVICE static void gradient_across(const SubWindows& means, int edge, Lanes& sum) {
    clear(sum);
    GPUPROC_UNROLLED
    for (int side = 0; side < 4; ++side) {
      const float sign = sign_of(side, edge);
      for (int l = 0; l < kLanes; ++l) {
        sum[l] +=
            sign * (means.or_middle(means.ahead[side], l) - means.or_middle(means.behind[side], l));
      }
    }
  }

  /// Beside a clear edge the middle sub-window lies on both sides, so the dividing line stands for
  /// the centre. Elsewhere the line's own speckle would darken the result.
  GPUPROC_HOST_DEVICE void mean_of_centre(const SubWindows& means, int edge, Lanes& centre) const {
    constexpr float kClearContrast = 2;
    Lanes least[2];
    Lanes most[2];
    clear(most[0]);
    clear(most[1]);
    for (int l = 0; l < kLanes; ++l) least[0][l] = least[1][l] = kLargestFloat;
    GPUPROC_UNROLLED
    for (int i = 0; i < 8; ++i) {
      const float sign = sign_of(i / 2, edge);
      if (sign == 0) continue;
      const int half = (sign > 0) == (i % 2 == 0) ? 0 : 1;
      const Lanes& of_one = i % 2 == 0 ? means.ahead[i / 2] : means.behind[i / 2];
      for (int l = 0; l < kLanes; ++l) {
        least[half][l] = smaller(least[half][l], means.or_middle(of_one, l));
        most[half][l] = larger(most[half][l], means.or_middle(of_one, l));
      }
    }
    Lanes margin;
    int clear_lanes = 0;
    for (int l = 0; l < kLanes; ++l) {
      margin[l] = larger(least[0][l] - kClearContrast * most[1][l],
                         least[1][l] - kClearContrast * most[0][l]);
      clear_lanes += margin[l] > 0 ? 1 : 0;
      centre[l] = means.middle[l];
    }
    if (clear_lanes == 0) return;
    Lanes line;
    mean_of_dividing_line(edge, line);
    for (int l = 0; l < kLanes; ++l) centre[l] = either(margin[l] > 0, line[l], centre[l]);
  }

  /// Takes the edge with the strongest of four gradients of the span, and then one of its sides.
  GPUPROC_HOST_DEVICE void choose_half_window() {
    SubWindows means;
    mean_of_sub_window(0, 0, means.middle);
    GPUPROC_UNROLLED
    for (int side = 0; side < 4; ++side) {
      mean_of_sub_window(down_of(side), right_of(side), means.ahead[side]);
      mean_of_sub_window(-down_of(side), -right_of(side), means.behind[side]);
    }
    const bool takes_nearer = kernel_.side == LeeSide::nearer;
    StrongestEdge best{};
    GPUPROC_UNROLLED
    for (int edge = 0; edge < 4; ++edge) {
      Lanes gradient;
      gradient_across(means, edge, gradient);
      Lanes centre;
      clear(centre);
      if (takes_nearer) mean_of_centre(means, edge, centre);
      for (int l = 0; l < kLanes; ++l) {
        const bool wins = fabsf(gradient[l]) > (edge == 0 ? -1 : fabsf(best.gradient[l]));
        down_[l] = either(wins, static_cast<float>(down_of(edge)), down_[l]);
        right_[l] = either(wins, static_cast<float>(right_of(edge)), right_[l]);
        best.gradient[l] = either(wins, gradient[l], best.gradient[l]);
        best.ahead[l] = either(wins, means.ahead[edge][l], best.ahead[l]);
        best.behind[l] = either(wins, means.behind[edge][l], best.behind[l]);
        best.centre[l] = either(wins, centre[l], best.centre[l]);
      }
    }
    for (int l = 0; l < kLanes; ++l) {
      const float to_ahead = distance(best.ahead[l], best.centre[l]);
      const float to_behind = distance(best.behind[l], best.centre[l]);
      const float of_nearer = either(to_ahead < to_behind, 1, -1);
      const float sign = either(takes_nearer, of_nearer, either(best.gradient[l] > 0, -1, 1));
      down_[l] *= sign;
      right_[l] *= sign;
    }
  }

  /// Speckle multiplies, so nearness is a ratio; a difference would favour the darker side.
  GPUPROC_HOST_DEVICE static float distance(float mean, float centre) {
    return either(mean > 0, larger(mean, centre) / smaller(mean, centre), kLargestFloat);
  }

  /// Both values are loaded before the choice, which lets a loop vectorise.
  GPUPROC_HOST_DEVICE static float either(bool first, float one, float other) {
    if constexpr (kLanes == 1) {
      return first ? one : other;
    } else {
      // GCC compiles a choice that may keep a lane's value to a masked store, which is slow on AMD.
      const std::int32_t mask = -static_cast<std::int32_t>(first);
      return float_of((bits_of(one) & mask) | (bits_of(other) & ~mask));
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
    Lanes sum;
    clear(sum);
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
