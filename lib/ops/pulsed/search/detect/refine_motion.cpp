#include <bit>
#include <numbers>

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/search/detect/polish.hpp"
#include "ops/pulsed/search/detect/refine.hpp"
#include "ops/statistics.hpp"

namespace gpuproc::detect {
namespace {

/// In noise powers: what an acceleration outside those that were searched must gain.
constexpr double kStrayChirpGain = 12;
constexpr Index kSegmentsPerPulse = 16;

double real(Index count) { return static_cast<double>(count); }

Index power_of_two(double least) {
  return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(least) + 1));
}

/// In noise powers: what one of the decimation's aliases must gain over that of the least speed.
double alias_gain(const Period& period) {
  return 4 + std::log(real(period.grid.options.decimation));
}

/// Between the pauses, the pulses make a comb of nearly equal peaks, the *lobes*.
struct Lobe {
  double frequency;
  double power;
};

/// Looks for the summits within a pulse's bandwidth of the track's frequency, by FFTs of the
/// segments.
class SummitScan {
 public:
  SummitScan(const Period& period, const Segments& segments, FftCache& ffts)
      : segments_(segments),
        ffts_(ffts),
        // Evenly spaced pulses need one value each, since all their lobes are alike.
        by_pulse_(period.spacing >= 2 * period.length),
        interval_(by_pulse_ ? real(period.spacing)
                            : real(period.length) / real(segments.per_pulse)),
        size_(power_of_two(4 * real(period.span()) / interval_)),
        reach_(std::min<Index>(
            size_ / 2, std::llround(1.5 * real(size_) * interval_ / real(period.length)))) {}

  [[nodiscard]] Index size() const { return size_; }

  /// The highest local maxima at this adjustment of the chirp, the highest first.
  [[nodiscard]] std::vector<Summit> at(double chirp) const {
    constexpr Index kMostLobes = 12;
    std::vector<Complex64> series(size_);
    for (Index i = 0; i < length_of(segments_.sums); ++i) {
      const double time = segments_.times[i];
      const double placed = by_pulse_ ? segments_.times[i - i % segments_.per_pulse] : time;
      Complex64& value =
          series[std::llround((placed - segments_.times.front()) / interval_) % size_];
      value = value + narrowed(segments_.sums[i] * phasor<double>(chirp * time * time));
    }
    const std::vector<Complex64> bins = ffts_.transform(std::move(series));
    const auto height = [&](Index k) { return power(widened(bins[(k + size_) % size_])); };
    std::vector<Summit> found;
    for (Index k = -reach_; k < reach_; ++k) {
      if (height(k) < height(k - 1) || height(k) < height(k + 1)) continue;
      found.push_back({real(k) / real(size_) / interval_, chirp, height(k)});
    }
    if (found.empty()) found.push_back({0, chirp, height(0)});
    const Index kept = std::min(length_of(found), by_pulse_ ? 2 : kMostLobes);
    std::ranges::partial_sort(found, found.begin() + kept, std::greater(), &Summit::power);
    found.resize(kept);
    std::erase_if(found,
                  [top = found.front().power](const Summit& lobe) { return lobe.power < top / 2; });
    return found;
  }

 private:
  const Segments& segments_;
  FftCache& ffts_;
  bool by_pulse_;
  double interval_;
  Index size_;
  Index reach_;
};

/// The summits of the best chirp, polished; the highest first.
std::vector<Summit> climb(MatchedFilter& filter, double noise, FftCache& ffts) {
  const Period& period = filter.period;
  const Sequence& searched = period.grid.options.accelerations;
  const double per_acceleration =
      period.grid.chirp_per_acceleration() / std::pow(real(period.grid.options.decimation), 2);
  const double grid_step = searched.count > 1 ? std::abs(searched.step * per_acceleration) : 0;
  const double centre = (searched[0] + searched[searched.count - 1]) / 2 * per_acceleration;
  const ChirpPrior prior{centre - filter.track().chirp, grid_step * real(searched.count) / 2};
  const double limit = grid_step * real(searched.count + 1) / 2;

  const Segments segments = filter.segments(kSegmentsPerPulse);
  const SummitScan scan(period, segments, ffts);
  const double step = 0.5 / std::pow(real(period.span()), 2);  // An eighth of a turn at either end.
  const double wanted = std::clamp(grid_step / step, 32.0, 512.0);
  const auto steps = static_cast<Index>(std::min(wanted, real(kMiB / scan.size())));
  std::vector<Summit> within = scan.at(std::abs(prior.mean) <= limit ? 0 : prior.mean);
  std::vector<Summit> anywhere = within;
  for (Index i = 0; i <= 2 * steps; ++i) {
    const double chirp =
        step * real(i % 2 == 0 ? i / 2 : -(i + 1) / 2);  // Outwards: ties go to the nearest.
    const std::vector<Summit> found = scan.at(chirp);
    const auto beats = [&](const std::vector<Summit>& other) {
      return found.front().power > other.front().power * 1.001;
    };
    if (std::abs(chirp - prior.mean) <= limit && beats(within)) within = found;
    if (beats(anywhere)) anywhere = found;
  }

  const auto polish_all = [&](std::vector<Summit>& summits, ChirpPrior belief) {
    for (Summit& summit : summits) summit = polish(segments, summit, belief, noise);
    std::ranges::sort(summits, std::greater(), &Summit::power);
  };
  polish_all(within, prior);
  polish_all(anywhere, {});
  return anywhere.front().power > within.front().power + kStrayChirpGain * noise ? anywhere
                                                                                 : within;
}

/// The lobes of evenly spaced pulses. They have the same phases from pulse to pulse, so only the
/// slope of the phase within the pulses tells them apart.
class Comb {
 public:
  explicit Comb(MatchedFilter& filter)
      : period_(filter.period), spacing_(1 / real(period_.spacing)) {
    const Segments segments = filter.segments(4 * kSegmentsPerPulse);
    within_pulse_.times.assign(segments.times.begin(), segments.times.begin() + segments.per_pulse);
    within_pulse_.sums.resize(segments.per_pulse);
    for (Index i = 0; i < length_of(segments.sums); ++i) {
      Complex128& sum = within_pulse_.sums[i % segments.per_pulse];
      sum = sum + segments.sums[i];
    }
  }

  /// The lobe nearest to this change of frequency.
  [[nodiscard]] Lobe near(double frequency) const {
    const double change = std::round(frequency / spacing_) * spacing_;
    // A segment's own sum weakens what it is not matched to.
    const double width = real(period_.length) / real(length_of(within_pulse_.sums));
    const double angle = std::numbers::pi * change;
    const double kept = angle == 0 ? 1 : std::sin(width * angle) / (width * std::sin(angle));
    return {change, power(within_pulse_.total(change)) / std::max(kept * kept, 0.5)};
  }

  /// Up to 129 lobes, evenly spread over `reach` on either side of `centre`.
  [[nodiscard]] std::vector<Lobe> around(double centre, double reach) const {
    constexpr double kMostEachSide = 64;
    const double step = std::ceil(reach / spacing_ / kMostEachSide) * spacing_;
    const auto count = static_cast<Index>(std::ceil(reach / step));
    std::vector<Lobe> lobes;
    for (Index i = -count; i <= count; ++i) lobes.push_back(near(centre + real(i) * step));
    return lobes;
  }

  [[nodiscard]] double spacing() const { return spacing_; }

 private:
  const Period& period_;
  double spacing_;
  Segments within_pulse_;
};

/// The strongest lobe, unless one within --velocities, and where the grid could not tell lobes
/// apart the slowest of those, is not significantly weaker.
Lobe choose_lobe(const Comb& comb, const MatchedFilter& filter, double noise) {
  const Period& period = filter.period;
  const double bandwidth = std::min(1 / real(period.length), 0.5);
  Lobe best = comb.near(0);
  double reach = bandwidth;
  while (reach > comb.spacing() / 2) {
    for (const Lobe lobe : comb.around(best.frequency, reach)) {
      if (lobe.power > best.power) best = lobe;
    }
    reach /= 32;
  }
  const double decimation = real(period.grid.options.decimation);
  const auto [lowest, highest] = period.grid.frequency_limits();
  const double own = filter.track().frequency;
  const double inset = std::min(comb.spacing(), (highest - lowest) / decimation) / 2;
  const double wished = period.grid.blocks == 1 ? 0 : own + best.frequency;
  const double aim =
      std::min(std::max(wished, lowest / decimation + inset), highest / decimation - inset);
  if (std::abs(aim - own) > 2 * bandwidth) return best;
  const Lobe preferred = comb.near(aim - own);
  return best.power > preferred.power + alias_gain(period) * noise ? best : preferred;
}

/// The distance from `chosen` within which the true frequency lies with a chance of 68%. Each lobe
/// has its likelihood, and within it the frequency is normal with this `deviation`.
double frequency_error(const std::vector<Lobe>& lobes, double chosen, double deviation,
                       double noise) {
  constexpr double kOneSigma = 0.6827;
  const double top = std::ranges::max(lobes, {}, &Lobe::power).power;
  // The radius is sought by its logarithm, since it may lie anywhere in many decades.
  const auto excess_chance = [&](double log_radius) {
    const double radius = std::exp(log_radius);
    double inside = 0;
    double all = 0;
    for (const Lobe lobe : lobes) {
      const double likelihood = std::exp((lobe.power - top) / noise);
      const double scale = deviation * std::numbers::sqrt2;
      const double away = lobe.frequency - chosen;
      inside +=
          likelihood * (std::erf((radius - away) / scale) + std::erf((radius + away) / scale)) / 2;
      all += likelihood;
    }
    return inside / all - kOneSigma;
  };
  return std::exp(
      rising_root(excess_chance, std::log(deviation), std::log(std::max(1.0, deviation))));
}

}  // namespace

void find_alias(MatchedFilter& filter, double noise, FftCache& ffts) {
  const Period& period = filter.period;
  // Aliases share the phases from pulse to pulse, so the pulses' products are added first.
  std::vector<Complex64> products(power_of_two(2 * real(period.length)));
  for (Index pulse = 0; pulse < period.pulses(); ++pulse) {
    const Complex64* samples = filter.samples(pulse);
    for (Index j = 0; j < period.length; ++j)
      products[j] = products[j] + samples[j] * conj(filter.replica(pulse)[j]);
  }
  const std::vector<Complex64> bins = ffts.transform(std::move(products));
  const auto height = [](Complex64 bin) { return power(widened(bin)); };
  const auto top = std::ranges::max_element(bins, {}, height);
  if (height(*top) <= height(bins.front()) + (alias_gain(period) + 4) * noise) return;

  Track track = filter.track();
  double change = std::remainder(real(top - bins.begin()) / real(length_of(bins)), 1.0);
  if (period.spacing > 0) change = std::round(change * real(period.spacing)) / real(period.spacing);
  track.frequency = std::remainder(track.frequency + change, 1.0);
  // A walk at the wrong velocity met the target halfway, if at all.
  track.delay = real(filter.track().delay_of(period, period.pulses() / 2));
  track.walks = false;
  filter.follow(track);
}

MotionErrors find_motion(MatchedFilter& filter, double noise, FftCache& ffts) {
  const Period& period = filter.period;
  const auto adjust = [&](double frequency, double chirp) {
    Track track = filter.track();
    track.adjust(period, frequency, chirp);
    filter.follow(track);
  };
  const std::vector<Summit> summits = climb(filter, noise, ffts);
  const Summit& best = summits.front();
  adjust(best.frequency, best.chirp);

  const double middle = period.middle;
  double deviation = std::sqrt(best.frequency_variance +
                               4 * middle * (best.covariance + middle * best.chirp_variance));
  std::vector<Lobe> lobes;
  double chosen = 0;
  if (2 * period.spacing >= period.length && period.length > 1) {
    const Comb comb(filter);
    chosen = choose_lobe(comb, filter, noise).frequency;
    const double within_pulse =
        std::sqrt(1.5 * noise / best.power) / std::numbers::pi / real(period.length);
    lobes =
        comb.around(chosen, std::min(8 * within_pulse, 1.5 / real(period.length)) + comb.spacing());
    // Where only some lobes are listed, each stands for its neighbours too.
    const double step = lobes[1].frequency - lobes[0].frequency;
    if (step > 1.5 * comb.spacing()) deviation = std::max(deviation, step / 2);
    if (chosen != 0) adjust(chosen, 0);
  } else {
    for (const Summit& summit : summits)
      lobes.push_back({summit.frequency - best.frequency, summit.power});
  }
  return {frequency_error(lobes, chosen, deviation, noise), std::sqrt(best.chirp_variance)};
}

}  // namespace gpuproc::detect
