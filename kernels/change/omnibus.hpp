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

/// Finds the direction of a change from the signs of the leading minors of `difference`.
template <int kOrder>
GPUPROC_HOST_DEVICE float direction_of(const Matrix<kOrder>& difference) {
  const float first = difference.diagonal(0);
  float least = less_power(first * difference.diagonal(1), difference.at(0, 1));
  if constexpr (kOrder == 3) least = smaller(least, determinant(difference) * first);
  const float if_definite = first > 0 ? 1 : 2;
  return least > 0 ? if_definite : 3;
}

/// e^x, with x held between -87 and 0. Unlike the library's, it vectorises.
GPUPROC_HOST_DEVICE float chance_of(float logarithm_of_chance) {
  const float x = larger(smaller(logarithm_of_chance, 0), -87);
  const int octaves = static_cast<int>(x * std::numbers::log2e_v<float> - 0.5F);
  // ln 2 is taken in two parts, of which the first has exact multiples.
  const auto whole = static_cast<float>(octaves);
  const float r = (x - whole * 0.693359375F) + whole * 2.12194440e-4F;
  const float high = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720));
  return (1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * high)))) * float_of((octaves + 127) << 23);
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

  /// Only the test of all dates together. Where it sets `differ` to 0, it writes just what run()
  /// would.
  GPUPROC_HOST_DEVICE void screen(std::uint8_t* differ) {
    find_units();
    find_weights();
    Lanes ln_dets{};
    for (int date = kernel_.dates - 1; date >= 0; --date) {
      load(date);
      for (int l = 0; l < kLanes; ++l) add_to_all(l, ln_dets[l]);
    }
    Lanes margin;
    test_all(ln_dets, margin);
    std::uint8_t none[kLanes];
    for (int l = 0; l < kLanes; ++l) none[l] = is_known(l) ? 0 : kUnknownChange;
    for (int l = 0; l < lanes(); ++l) differ[l] = margin[l] >= 0 ? 1 : 0;
    for (int interval = 0; interval + 1 < kernel_.dates; ++interval) {
      std::uint8_t* changed = flags(interval);
      std::uint8_t* ways = kernel_.direction[interval] + pixel_;
      for (int l = 0; l < lanes(); ++l) changed[l] = ways[l] = none[l];
    }
    for (int l = 0; l < kLanes; ++l) step_[l] = 1;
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

  /// Copies a date into `values_`, so that all other loops can take every lane.
  GPUPROC_HOST_DEVICE void copy(int date) {
    GPUPROC_UNROLLED
    for (int e = 0; e < kElements; ++e) {
      const float* stored = plane(date, e);
      for (int l = 0; l < lanes(); ++l) values_[e][l] = stored[l] * unit_[l];
    }
  }

  /// Copies a date and finds `own_`. Where the date is missing, that is NaN, and the values are
  /// zero.
  GPUPROC_HOST_DEVICE void load(int date) {
    copy(date);
    if (kernel_.has_shares) {
      const float* share = plane(date, kElements);
      for (int l = 0; l < lanes(); ++l) values_[0][l] += share[l] >= least_share_[l] ? 0 : kNaN;
    }
    for (int l = 0; l < kLanes; ++l) {
      own_[l] = volume_of(lane_of(values_, l));
      const std::int32_t kept = is_present(l) ? -1 : 0;
      GPUPROC_UNROLLED
      for (int e = 0; e < kElements; ++e) values_[e][l] = float_of(bits_of(values_[e][l]) & kept);
    }
    for (int l = 0; l < kLanes; ++l) own_[l] = ln_of(own_[l]);
  }

  /// CUDA 13.0's assembler takes |x| >= 0 to hold even for NaN, so that test will not do.
  [[nodiscard]] GPUPROC_HOST_DEVICE bool is_present(int l) const { return own_[l] < HUGE_VALF; }

  GPUPROC_HOST_DEVICE static Elements lane_of(const Lanes (&planes)[kElements], int l) {
    Elements m;
    GPUPROC_UNROLLED
    for (int e = 0; e < kElements; ++e) m.element[e] = planes[e][l];
    return m;
  }

  /// The determinant; NaN unless the matrix is valid and has full rank.
  GPUPROC_HOST_DEVICE static float volume_of(const Elements& m) {
    const float volume = determinant(m);
    return is_valid(m.element[0] > 0 ? volume : kNaN) ? volume : kNaN;
  }

  /// NaN stays NaN. It has loops of its own, since a CPU overlaps more turns of short ones.
  GPUPROC_HOST_DEVICE static float ln_of(float volume) { return logarithm(volume) + 0 * volume; }

  /// Adds the date that is loaded.
  GPUPROC_HOST_DEVICE void add_to_sum(int l) {
    GPUPROC_UNROLLED
    for (int e = 0; e < kElements; ++e) sum_[e][l] += values_[e][l];
  }

  /// Finds ln det of the mean matrices, given that `sum_` holds sums of `counts` dates.
  GPUPROC_HOST_DEVICE void find_ln_dets_of_means(const Lanes& counts, Lanes& ln_dets) const {
    Lanes volumes;
    for (int l = 0; l < kLanes; ++l) volumes[l] = volume_of(times(lane_of(sum_, l), 1 / counts[l]));
    for (int l = 0; l < kLanes; ++l) ln_dets[l] = ln_of(volumes[l]);
  }

  /// Adds the loaded date to lane `l`'s sum, counts it, and adds its own ln det to `ln_dets`.
  GPUPROC_HOST_DEVICE void add_to_all(int l, float& ln_dets) {
    dates_[l] += is_present(l) ? 1 : 0;
    ln_dets += is_present(l) ? own_[l] : 0;
    add_to_sum(l);
  }

  /// Finds `overall_` for the dates that were added. They differ if the `margin` is at least 0.
  GPUPROC_HOST_DEVICE void test_all(const Lanes& ln_dets, Lanes& margin) {
    find_ln_dets_of_means(dates_, overall_);
    for (int l = 0; l < kLanes; ++l)
      overall_[l] = (dates_[l] * overall_[l] - ln_dets[l]) * weight_[l];
    for (int l = 0; l < kLanes; ++l)
      margin[l] = overall_[l] - kernel_.all_differ[static_cast<int>(dates_[l])];
  }

  /// Sets `unit_` from each pixel's first valid date.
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
      for (int l = 0; l < kLanes; ++l) add_to_all(l, ln_dets[l]);
      test_all(ln_dets, margin);
      if (date + 1 == kernel_.dates) continue;
      std::uint8_t* differ = flags(date);
      for (int l = 0; l < lanes(); ++l) differ[l] = margin[l] >= 0 ? 1 : 0;
    }
  }

  // NOLINTNEXTLINE(readability-function-cognitive-complexity): selects let it vectorise.
  GPUPROC_HOST_DEVICE void sweep_forward() {
    Lanes length{};  // The number of dates since the last change.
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
      Lanes ratio;
      Lanes counts;
      Lanes means;  // ln det of the run's mean, with this date.
      for (int l = 0; l < kLanes; ++l) {
        Elements excess;  // Over the run's mean, times its length.
        GPUPROC_UNROLLED
        for (int e = 0; e < kElements; ++e)
          excess.element[e] = values_[e][l] * length[l] - sum_[e][l];
        direction[l] = direction_of(excess);
        ratio[l] = lane_of(values_, l).span() * length[l] / lane_of(sum_, l).span();
        add_to_sum(l);
        counts[l] = length[l] + (is_present(l) ? 1 : 0);
      }
      find_ln_dets_of_means(counts, means);
      const auto number = static_cast<float>(date);
      for (int l = 0; l < kLanes; ++l) {
        const float own = own_[l];
        const float step = is_present(l) ? 1 : 0;
        const float mean = means[l];
        const float statistic = ((mean - own) + length[l] * (mean - before[l])) * weight_[l];
        found[l] = statistic >= critical[l] ? differ[l] : 0;
        direction[l] *= found[l];
        const float size = found[l] * larger(ratio[l], 1 / ratio[l]);
        step_[l] = size > step_size_[l] ? ratio[l] : step_[l];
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

  /// ln p, by the parabola through three entries of the table for so many `dates`. It is minus
  /// infinity beyond the table.
  [[nodiscard]] GPUPROC_HOST_DEVICE float ln_p_value(float statistic, int dates) const {
    const int entries = dates == kernel_.dates ? kTailEntries : kShortTailEntries;
    const float place = non_negative(sqrtf(non_negative(statistic)) - kernel_.tail_start[dates]) *
                        kernel_.tail_scale[dates];
    if (!(place < static_cast<float>(entries - 2))) return -HUGE_VALF;
    const int entry = static_cast<int>(place);
    const float along = place - static_cast<float>(entry);
    const float* tail = kernel_.tail + Index{dates} * kShortTailEntries + entry;
    const float rise = tail[1] - tail[0];
    const float bend = (tail[2] - tail[1] - rise) / 2;
    return tail[0] + along * (rise + (along - 1) * bend);
  }

  GPUPROC_HOST_DEVICE void write_map(float* map, const Lanes& values) const {
    for (int l = 0; l < lanes(); ++l) map[pixel_ + l] = values[l] + (is_known(l) ? 0 : kNaN);
  }

  GPUPROC_HOST_DEVICE void write() const {
    Lanes values{};
    for (int l = 0; l < lanes(); ++l)
      values[l] = ln_p_value(overall_[l], static_cast<int>(dates_[l]));
    for (int l = 0; l < kLanes; ++l) values[l] = values[l] > -HUGE_VALF ? chance_of(values[l]) : 0;
    write_map(kernel_.p_value, values);
    write_map(kernel_.first_change, first_);
    write_map(kernel_.last_change, last_);
    write_map(kernel_.change_count, count_);
    for (int l = 0; l < kLanes; ++l) values[l] = decibels(step_[l]);
    write_map(kernel_.largest_step, values);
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
  Lanes weight_;  // Scales the pixel's statistics for the looks that it lacks.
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
  Lanes step_size_{};  // `step_` or its inverse, whichever is larger.
};

}  // namespace gpuproc::polsar
