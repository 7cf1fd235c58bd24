#pragma once

#include <cstdint>

#include "kernels/change/kernel.hpp"
#include "kernels/covariance/determinant.hpp"
#include "kernels/decompose/math.hpp"

namespace gpuproc::polsar {

/// 1 if a difference is positive definite, 2 if it is negative definite, and else 3.
template <int kOrder>
GPUPROC_HOST_DEVICE float direction_of(const Intensities<kOrder>& difference) {
  float least = difference.element[0];
  float most = least;
  GPUPROC_UNROLLED
  for (int i = 1; i < kOrder; ++i) {
    least = smaller(least, difference.element[i]);
    most = larger(most, difference.element[i]);
  }
  return 3 - (least > 0 ? 2.0F : 0.0F) - (most < 0 ? 1.0F : 0.0F);
}

/// By the signs of its leading minors.
template <int kOrder>
GPUPROC_HOST_DEVICE float direction_of(const Matrix<kOrder>& difference) {
  const float first = difference.diagonal(0);
  float least = less_power(first * difference.diagonal(1), difference.at(0, 1));
  if constexpr (kOrder == 3) least = smaller(least, determinant(difference) * first);
  const float if_definite = first > 0 ? 1 : 2;
  return least > 0 ? if_definite : 3;
}

/// The tests of up to kLanes neighbours in a row: one on a GPU, and several vectors' worth on a
/// CPU. After each change the tests start afresh, yet two sweeps over the dates are enough. The
/// first, from the last date back, notes for every date whether those from there on differ at all.
template <class Elements, int kLanes>
class Omnibus {
 public:
  GPUPROC_HOST_DEVICE Omnibus(const ChangeKernel& kernel, Index row, Index column, int lanes)
      : kernel_(kernel),
        row_(row),
        column_(column),
        pixel_(row * kernel.size.columns + column),
        lanes_(lanes) {}

  GPUPROC_HOST_DEVICE void run() {
    find_units();
    find_weights();
    sweep_back();
    sweep_forward();
    write();
  }

 private:
  using Lanes = float[kLanes];
  static constexpr int kElements = Elements::kElements;

  /// A GPU's thread keeps its arrays in registers only if their indices are constants.
  [[nodiscard]] GPUPROC_HOST_DEVICE int lanes() const { return kLanes > 1 ? lanes_ : 1; }
  [[nodiscard]] GPUPROC_HOST_DEVICE const float* plane(int date, int e) const {
    return kernel_.stack + date * kernel_.date_pitch + e * kernel_.plane_pitch + pixel_;
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE std::uint8_t* flags(int interval) const {
    return kernel_.changed[interval] + pixel_;
  }

  /// Into `values_`, so that all other loops can take every lane.
  GPUPROC_HOST_DEVICE void copy(int date) {
    GPUPROC_UNROLLED
    for (int e = 0; e < kElements; ++e) {
      const float* stored = plane(date, e);
      for (int l = 0; l < lanes(); ++l) values_[e][l] = stored[l] * unit_[l];
    }
  }

  /// Also finds `own_`. Where the date is missing, that is NaN, and the values are zero.
  GPUPROC_HOST_DEVICE void load(int date) {
    copy(date);
    if (kernel_.has_shares) {
      const float* share = plane(date, kElements);
      for (int l = 0; l < lanes(); ++l) values_[0][l] += share[l] >= least_share_[l] ? 0 : kNaN;
    }
    for (int l = 0; l < kLanes; ++l) {
      own_[l] = ln_det(lane_of(values_, l));
      const std::int32_t kept = is_present(l) ? -1 : 0;
      GPUPROC_UNROLLED
      for (int e = 0; e < kElements; ++e) values_[e][l] = float_of(bits_of(values_[e][l]) & kept);
    }
  }

  /// CUDA 13.0's assembler takes |x| >= 0 to hold even for NaN, so that test will not do.
  [[nodiscard]] GPUPROC_HOST_DEVICE bool is_present(int l) const { return own_[l] < HUGE_VALF; }

  GPUPROC_HOST_DEVICE static Elements lane_of(const Lanes (&planes)[kElements], int l) {
    Elements m;
    GPUPROC_UNROLLED
    for (int e = 0; e < kElements; ++e) m.element[e] = planes[e][l];
    return m;
  }

  /// NaN unless the matrix is valid and has full rank.
  GPUPROC_HOST_DEVICE static float ln_det(const Elements& m) {
    const float volume = determinant(m);
    return logarithm(volume) + (is_valid(volume) ? 0 : kNaN) + (m.element[0] > 0 ? 0 : kNaN);
  }

  /// Adds the date that is loaded, and returns ln det of the mean of `count` dates.
  GPUPROC_HOST_DEVICE float add_to_mean(int l, float count) {
    GPUPROC_UNROLLED
    for (int e = 0; e < kElements; ++e) sum_[e][l] += values_[e][l];
    return ln_det(times(lane_of(sum_, l), 1 / count));
  }

  /// From each pixel's first valid date.
  GPUPROC_HOST_DEVICE void find_units() {
    Lanes spans{};
    for (int l = 0; l < kLanes; ++l) unit_[l] = 1;
    int lacking = lanes();
    for (int date = 0; lacking > 0 && date < kernel_.dates; ++date) {
      copy(date);
      lacking = 0;
      for (int l = 0; l < lanes(); ++l) {
        const float span = lane_of(values_, l).span();
        spans[l] += spans[l] == 0 && is_valid(span) ? span : 0;
        lacking += spans[l] == 0 ? 1 : 0;
      }
    }
    for (int l = 0; l < kLanes; ++l) unit_[l] = 1 / spans[l];
  }

  GPUPROC_HOST_DEVICE void find_weights() {
    Lanes variance;
    for (int l = 0; l < kLanes; ++l) variance[l] = weight_[l] = 1;
    for (int l = 0; kernel_.relative_variance != nullptr && l < lanes(); ++l)
      variance[l] = kernel_.relative_variance[pixel_ + l];
    for (int l = 0; l < kLanes; ++l) least_share_[l] = kernel_.least_share * variance[l];
    if (!kernel_.has_shares && kernel_.relative_variance == nullptr) return;
    for (int date = 0; kernel_.has_shares && date < kernel_.dates; ++date) {
      const float* share = plane(date, kElements);
      const float* power = plane(date, 0);
      for (int l = 0; l < lanes(); ++l) {
        const float if_present = share[l] + (power[l] > 0 ? 0 : kNaN);
        weight_[l] = smaller(weight_[l], if_present >= least_share_[l] ? if_present : 1);
      }
    }
    for (int l = 0; l < kLanes; ++l) {
      const float share = weight_[l] / variance[l];
      const float corrected = (share - kernel_.lost_share) / (1 - kernel_.lost_share);
      weight_[l] = weight_[l] >= least_share_[l] ? corrected : kNaN;
    }
  }

  GPUPROC_HOST_DEVICE void sweep_back() {
    Lanes ln_dets{};
    Lanes margin;
    for (int date = kernel_.dates - 1; date >= 0; --date) {
      load(date);
      for (int l = 0; l < kLanes; ++l) {
        dates_[l] += is_present(l) ? 1 : 0;
        ln_dets[l] += is_present(l) ? own_[l] : 0;
        overall_[l] = (dates_[l] * add_to_mean(l, dates_[l]) - ln_dets[l]) * weight_[l];
        margin[l] = overall_[l] - kernel_.all_differ[static_cast<int>(dates_[l])];
      }
      if (date + 1 == kernel_.dates) continue;
      std::uint8_t* differ = flags(date);
      for (int l = 0; l < lanes(); ++l) differ[l] = margin[l] >= 0 ? 1 : 0;
    }
  }

  // NOLINTNEXTLINE(readability-function-cognitive-complexity): selects let it vectorise.
  GPUPROC_HOST_DEVICE void sweep_forward() {
    Lanes length{};  // Of the run of dates since the last change.
    Lanes before{};  // ln det of their mean.
    Lanes differ{};  // The dates from the run's start on are not all equal.
    Lanes from_here{};
    Lanes found{};
    Lanes critical{};
    Lanes direction{};
    for (int l = 0; l < kLanes; ++l) step_[l] = 1;
    for (int date = 0; date < kernel_.dates; ++date) {
      load(date);
      for (int l = 0; date + 1 < kernel_.dates && l < lanes(); ++l) from_here[l] = flags(date)[l];
      for (int l = 0; l < kLanes; ++l)
        critical[l] = kernel_.last_differs[static_cast<int>(length[l]) + 1];
      const auto number = static_cast<float>(date);
      for (int l = 0; l < kLanes; ++l) {
        const float own = own_[l];
        const float step = is_present(l) ? 1 : 0;
        Elements excess;  // Over the run's mean, times its length.
        GPUPROC_UNROLLED
        for (int e = 0; e < kElements; ++e)
          excess.element[e] = values_[e][l] * length[l] - sum_[e][l];
        const float ratio = lane_of(values_, l).span() * length[l] / lane_of(sum_, l).span();
        const float mean = add_to_mean(l, length[l] + step);
        const float statistic = ((mean - own) + length[l] * (mean - before[l])) * weight_[l];
        found[l] = statistic >= critical[l] ? differ[l] : 0;
        direction[l] = found[l] * direction_of(excess);
        const float size = found[l] * larger(ratio, 1 / ratio);
        step_[l] = size > step_size_[l] ? ratio : step_[l];
        step_size_[l] = larger(size, step_size_[l]);
        const bool restarts = found[l] + step > smaller(length[l], 1);
        GPUPROC_UNROLLED
        for (int e = 0; e < kElements; ++e) sum_[e][l] = restarts ? values_[e][l] : sum_[e][l];
        length[l] = restarts ? 1 : length[l] + step;
        before[l] = restarts ? own : mean;
        differ[l] = restarts ? from_here[l] : differ[l];
        first_[l] = first_[l] > 0 ? first_[l] : found[l] * number;
        last_[l] = larger(last_[l], found[l] * number);
        count_[l] += found[l];
      }
      if (date == 0) continue;
      std::uint8_t* changed = flags(date - 1);
      for (int l = 0; l < lanes(); ++l)
        changed[l] = is_known(l) ? static_cast<int>(found[l]) : kUnknownChange;
      std::uint8_t* ways = kernel_.direction[date - 1] + pixel_;
      for (int l = 0; l < lanes(); ++l)
        ways[l] = is_known(l) ? static_cast<int>(direction[l]) : kUnknownChange;
    }
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE bool is_known(int l) const {
    return dates_[l] + 0 * overall_[l] >= 2;
  }

  /// By the parabola through three entries of the table for so many `dates`.
  [[nodiscard]] GPUPROC_HOST_DEVICE float p_value(float statistic, int dates) const {
    const int entries = dates == kernel_.dates ? kTailEntries : kShortTailEntries;
    const float place = non_negative(sqrtf(non_negative(statistic)) - kernel_.tail_start[dates]) *
                        kernel_.tail_scale[dates];
    if (!(place < static_cast<float>(entries - 2))) return 0;
    const int entry = static_cast<int>(place);
    const float along = place - static_cast<float>(entry);
    const float* tail = kernel_.tail + Index{dates} * kShortTailEntries + entry;
    const float rise = tail[1] - tail[0];
    const float bend = (tail[2] - tail[1] - rise) / 2;
    return smaller(expf(tail[0] + along * (rise + (along - 1) * bend)), 1);
  }

  GPUPROC_HOST_DEVICE void write() const {
    for (int l = 0; l < lanes(); ++l) {
      const float unknown = is_known(l) ? 0 : kNaN;
      kernel_.p_value[pixel_ + l] = p_value(overall_[l], static_cast<int>(dates_[l])) + unknown;
      kernel_.first_change[pixel_ + l] = first_[l] + unknown;
      kernel_.last_change[pixel_ + l] = last_[l] + unknown;
      kernel_.change_count[pixel_ + l] = count_[l] + unknown;
      kernel_.largest_step[pixel_ + l] = decibels(step_[l]) + unknown;
    }
    const Index bytes = divide_up(kernel_.dates - 1, kFlagsInByte);
    for (int interval = 0; kernel_.packed != nullptr && interval + 1 < kernel_.dates; ++interval) {
      const int bit = interval % kFlagsInByte;
      const std::uint8_t* changed = flags(interval);
      std::uint8_t* packed = kernel_.packed +
                             (row_ * bytes + interval / kFlagsInByte) * kernel_.size.columns +
                             column_;
      for (int l = 0; l < lanes(); ++l) packed[l] = (bit > 0 ? packed[l] : 0) | changed[l] << bit;
    }
  }

  const ChangeKernel& kernel_;
  Index row_;
  Index column_;
  Index pixel_;
  int lanes_;
  alignas(kLanes > 1 ? 64 : 4) Lanes unit_;  // Brings the pixel's matrices near 1.
  Lanes weight_;                             // Of its statistics, for the looks that it lacks.
  Lanes least_share_;
  Lanes dates_{};  // The number of those at which it is present.
  Lanes own_{};    // ln det of the date that is loaded.
  Lanes values_[kElements]{};
  Lanes sum_[kElements]{};
  Lanes overall_{};
  Lanes first_{};
  Lanes last_{};
  Lanes count_{};
  Lanes step_{};       // The ratio of spans at the largest change.
  Lanes step_size_{};  // That or its inverse, whichever is more.
};

}  // namespace gpuproc::polsar
