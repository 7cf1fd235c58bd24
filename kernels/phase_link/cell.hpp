#pragma once

#include "kernels/phase_link/estimator.hpp"
#include "kernels/series/interferometry.hpp"

namespace gpuproc::polsar {

/// Zero stays zero.
GPUPROC_HOST_DEVICE Complex64 direction(Complex64 z) {
  const float square = power(z);
  return z * (square > 0 ? 1 / sqrtf(square) : 0);
}

/// All that follows the sums over one cell's neighbours: its phases, how well they fit, and the
/// compressed images for the next ministack.
template <class Team>
class CellLinker {
 public:
  static constexpr int kSize = Team::kSize;
  static constexpr int kLanes = Team::kLanes;

  /// `memory` has its sums.
  GPUPROC_HOST_DEVICE CellLinker(const LinkKernel& kernel, const Team& team,
                                 LinkMemory<kSize>& memory, const Neighbourhood& window,
                                 Census census, Extent cell)
      : kernel_(kernel),
        stack_(kernel.stack),
        team_(team),
        memory_(memory),
        census_(census),
        cell_(cell),
        centre_(window.centre),
        datum_(window.own.datum) {}

  GPUPROC_HOST_DEVICE void run() {
    const int first = find_scales();
    Estimator<Team> estimator(team_, memory_,
                              datum_ > 0 && memory_.scales[0] > 0 && memory_.scales[1] > 0);
    const bool is_point = census_.alike < stack_.images() && census_.darker > census_.brighter;
    int reference = datum_ > 0 ? 0 : earliest_image(first);
    bool is_linked = first < kSize && !is_point && census_.alike > 1;
    is_linked = is_linked && memory_.scales[reference] > 0 && estimate(estimator, reference);
    if (!is_linked) {
      reference = datum_ > 0 ? 0 : first % kSize;
      for (int l = 0; l < kLanes; ++l) {
        const Complex64 z = image_of(stack_, team_.row(l), centre_);
        estimator.re[l] = z.re;
        estimator.im[l] = z.im;
      }
    }
    if (datum_ == 0 && first < kSize)
      datum_ = stack_.first_date + reference - stack_.compressed + 1;
    const Complex64* phases = refer(estimator, reference);
    write_phases(phases);
    note_fit(estimator, phases, is_linked, is_point);
    if (!kernel_.is_last) compress(is_linked ? weighted(estimator) : phases, is_linked);
  }

 private:
  using Lanes = float[kLanes];

  /// Returns the first image that is a date which the centre has; kSize if there is none.
  GPUPROC_HOST_DEVICE int find_scales() {
    for (int l = 0; l < kLanes; ++l) {
      const int i = team_.row(l);
      const bool counts = i < stack_.images() && (i >= stack_.compressed || datum_ > 0);
      const float sum = counts ? memory_.sums[i][i] : 0;
      memory_.scales[i] = is_valid(sum) ? 1 / sqrtf(sum) : 0;
      is_present_[l] = i >= stack_.compressed && power(image_of(stack_, i, centre_)) > 0 ? 1 : 0;
    }
    team_.sync();
    int first = stack_.compressed;
    while (first < stack_.images() && power(image_of(stack_, first, centre_)) == 0) ++first;
    return first < stack_.images() ? first : kSize;
  }

  /// Enough of the neighbours may have a date before the centre's `first`.
  [[nodiscard]] GPUPROC_HOST_DEVICE int earliest_image(int first) const {
    if (first == kSize) return 0;
    int image = stack_.compressed;
    while (image < first && !(4 * memory_.sums[image][image] > memory_.sums[first][first])) ++image;
    return image;
  }

  GPUPROC_HOST_DEVICE bool estimate(Estimator<Team>& estimator, int reference) const {
    bool is_emi = !kernel_.uses_evd && estimator.weigh_for_emi();
    if (is_emi && !(kernel_.is_last && stack_.first_date == 0))
      estimator.keep_telling_pairs(datum_ > 0, census_.alike);
    GPUPROC_ROLLED
    for (;; is_emi = false) {
      if (!is_emi) estimator.weigh_for_evd();
      const bool is_found = estimator.find_vector(reference);
      if (is_found || !is_emi) return is_found;
    }
  }

  /// Each image's phase against the `reference`, with a magnitude of 1; zero where it is unknown.
  GPUPROC_HOST_DEVICE const Complex64* refer(Estimator<Team>& estimator, int reference) const {
    const Complex64 back = direction(conj(estimator.share_vector()[reference]));
    for (int l = 0; l < kLanes; ++l) {
      const Complex64 z = direction(Complex64{estimator.re[l], estimator.im[l]}) * back;
      estimator.re[l] = z.re;
      estimator.im[l] = team_.row(l) == reference ? 0 : z.im;
    }
    return estimator.share_vector();
  }

  [[nodiscard]] GPUPROC_HOST_DEVICE bool is_kept() const {
    return cell_.rows >= kernel_.kept_rows.begin && cell_.rows < kernel_.kept_rows.end;
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE Index place() const {
    return (cell_.rows - kernel_.kept_rows.begin) * kernel_.cell_columns() + cell_.columns;
  }

  GPUPROC_HOST_DEVICE void write_phases(const Complex64* phases) const {
    for (int l = 0; l < kLanes; ++l) {
      const int i = team_.row(l);
      if (!is_kept() || i < stack_.compressed || i >= stack_.images()) continue;
      const bool is_known = is_present_[l] > 0 && power(phases[i]) > 0;
      kernel_.phase[stack_.first_date + i - stack_.compressed][place()] =
          is_known ? phase_of(phases[i]) : kNaN;
    }
  }

  /// The magnitude of the sum, over all pairs of dates, of what the phases leave of C's.
  [[nodiscard]] GPUPROC_HOST_DEVICE float agreement(const Estimator<Team>& estimator,
                                                    const Complex64* phases, float& pairs) const {
    Lanes re{};
    Lanes im{};
    Lanes counts{};
    GPUPROC_ROLLED
    for (int j = stack_.compressed + 1; j < stack_.images(); ++j) {
      const Complex64 later = phases[j];
      for (int l = 0; l < kLanes; ++l) {
        const int i = team_.row(l);
        const Complex64 term = direction(estimator.coherence(i, j)) * later *
                               Complex64{estimator.re[l], -estimator.im[l]};
        const float counted = i >= stack_.compressed && i < j ? 1 : 0;
        re[l] += counted * term.re;
        im[l] += counted * term.im;
        counts[l] += power(term) > 0 ? counted : 0;
      }
    }
    pairs = team_.sum(counts);
    return sqrtf(power(Complex64{team_.sum(re), team_.sum(im)}));
  }

  /// A point's own phases fit themselves, so its fit is that of phases whose noise is the
  /// dispersion of its amplitude. A pixel that is neither linked nor bright has no fit.
  GPUPROC_HOST_DEVICE void note_fit(const Estimator<Team>& estimator, const Complex64* phases,
                                    bool is_linked, bool is_point) const {
    const float dates = team_.sum(is_present_);
    float pairs = dates * (dates - 1) / 2;
    float fit = is_linked ? agreement(estimator, phases, pairs) : 0;
    if (team_.row(0) != 0) return;
    History& history = stack_.history[centre_];
    const float mean = history.amplitudes / history.dates;
    const float variance = non_negative(history.powers / history.dates / mean / mean - 1);
    if (is_point) fit = pairs * expf(-variance);
    const auto alike = static_cast<float>(census_.alike);
    if (dates > 0)
      history.fewest_neighbours =
          history.dates > dates ? smaller(history.fewest_neighbours, alike) : alike;
    history.fit += fit;
    history.pairs += pairs;
    if (!kernel_.is_last) return;
    const float unknown = history.dates > 1 ? 0 : kNaN;
    const float share = history.pairs > 0 ? smaller(history.fit / history.pairs, 1) : 0;
    kernel_.temporal_coherence[place()] = share + unknown;
    kernel_.neighbours[place()] = history.fewest_neighbours + unknown;
    kernel_.amplitude_dispersion[place()] = sqrtf(variance) + unknown;
  }

  /// The phases, each times its date's squared coherence with the better of the two beside it. So
  /// a date that is mostly noise, as under snow, hardly enters the compressed images.
  GPUPROC_HOST_DEVICE const Complex64* weighted(Estimator<Team>& estimator) const {
    for (int l = 0; l < kLanes; ++l) {
      const int i = team_.row(l);
      const float weight = larger(i > 0 ? power(estimator.coherence(i, i - 1)) : 0,
                                  i + 1 < kSize ? power(estimator.coherence(i, i + 1)) : 0);
      estimator.re[l] *= larger(weight, 1e-3F);
      estimator.im[l] *= larger(weight, 1e-3F);
    }
    return estimator.share_vector();
  }

  /// Phases that are the centre's own say nothing of the cell's other pixels.
  GPUPROC_HOST_DEVICE void compress(const Complex64* phases, bool is_linked) const {
    const Extent strides = kernel_.strides;
    const int count = static_cast<int>(strides.rows * strides.columns);
    const int width = static_cast<int>(strides.columns);
    for (int i = team_.row(0); i < count; i += kSize / kLanes) {
      const Index pixel =
          stack_.pixel_at(cell_.rows * strides.rows + i / width, cell_.columns * width + i % width);
      History& history = stack_.history[pixel];
      history.datum = datum_;
      if (!is_linked && pixel != centre_) continue;
      Complex64 whole = history.whole;
      Complex64 recent = history.recent;
      float dates = history.compressed_dates;
      for (int date = 0; date < stack_.dates; ++date) {
        const Complex64 weight = conj(phases[stack_.compressed + date]);
        const Complex64 z = sample_of(stack_, date, pixel) * weight;
        const bool counts = power(z) > 0;
        whole = whole + z;
        recent = recent * (counts ? 1 - sqrtf(power(weight)) / 2 : 1) + z;
        dates += counts ? 1 : 0;
      }
      history.whole = whole;
      history.recent = recent;
      history.compressed_dates = dates;
    }
  }

  const LinkKernel& kernel_;
  const Ministack& stack_;
  Team team_;
  LinkMemory<kSize>& memory_;
  Census census_;
  Extent cell_;
  Index centre_;
  int datum_;
  Lanes is_present_;  // The centre has this date.
};

}  // namespace gpuproc::polsar
