#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/detection/fitting.hpp"

namespace gpuproc::detect {
namespace {

constexpr Index kSegmentsPerPulse = 16;
/// The steps of a scan, on either side, by which a chirp may leave those that were searched.
constexpr double kStraySteps = 32;

/// An eighth of a turn at either end of the period.
double chirp_step_of(const Period& period) { return 0.5 / std::pow(period.span(), 2); }

/// Looks for the summits within a pulse's bandwidth of the track's frequency, by FFTs of the
/// segments.
class SummitScan {
 public:
  SummitScan(const Period& period, const Segments& segments)
      : segments_(segments),
        ffts_(period.recording.ffts),
        // Evenly spaced pulses need one value each, since all their repeats are alike.
        by_pulse_(period.spacing >= (segments.per_pulse == 1 ? 1 : 2 * real(period.length))),
        interval_(by_pulse_ ? period.spacing : real(period.length) / real(segments.per_pulse)),
        size_(transform_length(std::llround(4 * period.span() / interval_))) {
    // A map has told apart the targets that are more than a few lines from each other.
    const double reach = period.is_tapered() ? 4 / period.span() : 1.5 / real(period.length);
    reach_ = std::min<Index>(size_ / 2, std::llround(reach * real(size_) * interval_));
  }

  [[nodiscard]] Index size() const { return size_; }

  /// The highest local maxima at this change of the chirp, the highest first.
  [[nodiscard]] std::vector<Summit> at(double chirp) const {
    constexpr Index kMostSummits = 12;
    std::vector<Complex64> series(size_);
    for (Index i = 0; i < segments_.size(); ++i) {
      const double time = segments_.times[i];
      const double placed = by_pulse_ ? segments_.times[i - i % segments_.per_pulse] : time;
      Complex64& value =
          series[std::llround(std::abs(placed - segments_.times.front()) / interval_) % size_];
      value = value + narrowed(segments_.sums[i] * turned(chirp * time * time));
    }
    const std::vector<Complex64> bins = ffts_.transform(std::move(series));
    const auto height = [&](Index k) { return power(widened(bins[(k + size_) % size_])); };
    std::vector<Summit> found;
    for (Index k = -reach_; k < reach_; ++k) {
      if (height(k) < height(k - 1) || height(k) < height(k + 1)) continue;
      found.push_back({real(k) / real(size_) / interval_, chirp, height(k)});
    }
    if (found.empty()) found.push_back({0, chirp, height(0)});
    const Index kept = std::min(length_of(found), by_pulse_ ? 2 : kMostSummits);
    std::ranges::partial_sort(found, found.begin() + kept, std::greater(), &Summit::power);
    found.resize(kept);
    std::erase_if(found,
                  [top = found.front().power](const Summit& one) { return one.power < top / 2; });
    return found;
  }

 private:
  const Segments& segments_;
  FftCache& ffts_;
  bool by_pulse_;
  double interval_;
  Index size_;
  Index reach_ = 0;
};

/// Where to climb from: among the chirps that were searched, and among those near them too.
class Ascent {
 public:
  Ascent(const Fitting& fitting, const Segments& segments)
      : fitting_(fitting),
        segments_(segments),
        mean_(fitting.motions.chirp - fitting.echo.track.chirp),
        searched_(fitting.motions.chirp_reach),
        farthest_(searched_ + std::min(fitting.motions.chirp_margin,
                                       kStraySteps * chirp_step_of(fitting.period()))),
        within_{{.chirp = std::clamp(0.0, mean_ - searched_, mean_ + searched_)}},
        near_{{.chirp = std::clamp(0.0, mean_ - farthest_, mean_ + farthest_)}} {}

  void look_far() {
    const SummitScan scan(fitting_.period(), segments_);
    const double step = chirp_step_of(fitting_.period());
    const double wanted = std::clamp(fitting_.motions.chirp_step / step, kStraySteps, 512.0);
    const auto steps = static_cast<Index>(std::min(wanted, real(kMiB / scan.size())));
    near_ = within_ = scan.at(within_.front().chirp);
    for (Index i = 0; i <= 2 * steps; ++i) {
      // Outwards, so that ties go to the nearest.
      const double chirp = step * real(i % 2 == 0 ? i / 2 : -(i + 1) / 2);
      if (std::abs(chirp - mean_) > farthest_) continue;
      const std::vector<Summit> found = scan.at(chirp);
      const auto beats = [&](const std::vector<Summit>& other) {
        return found.front().power > other.front().power * 1.001;
      };
      if (std::abs(chirp - mean_) <= searched_ && beats(within_)) within_ = found;
      if (beats(near_)) near_ = found;
    }
  }

  /// The highest first.
  [[nodiscard]] std::vector<Summit> summits(double noise) const {
    const auto polished = [&](std::vector<Summit> all, double deviation) {
      for (Summit& one : all) one = polish(segments_, one, {mean_, deviation, farthest_}, noise);
      std::ranges::stable_sort(all, std::greater(), &Summit::power);
      return all;
    };
    // So much of an even distribution lies within one sigma.
    std::vector<Summit> within = polished(within_, 0.68 * searched_);
    if (within.front().power < 4 * kClearGain * noise && fitting_.period().is_tapered())
      return within;
    std::vector<Summit> near = polished(near_, HUGE_VAL);
    return near.front().power > within.front().power + kClearGain * noise ? near : within;
  }

 private:
  const Fitting& fitting_;
  const Segments& segments_;
  double mean_;  // This and the next two are as changes of the track's chirp.
  double searched_;
  double farthest_;
  std::vector<Summit> within_;
  std::vector<Summit> near_;
};

Fluctuation fluctuation_at(const Fitting& fitting, const Summit& summit) {
  const Period& period = fitting.period();
  Track track = fitting.echo.track;
  track.frequency += summit.frequency;
  track.chirp += summit.chirp;
  Segments segments = fitting.segments;
  segments.turn(summit.frequency, summit.chirp);
  segments = segments.by_pulse();
  return {period,
          segments,
          segments.tapered(period, track),
          summit.fits_chirp ? 3 : 2,
          fitting.noise,
          PulseWeights(period, track).noise_gain};
}

}  // namespace

void find_alias(Fitting& fitting) {
  const Period& period = fitting.period();
  Track& track = fitting.echo.track;
  // Aliases share the phases from pulse to pulse, so the pulses' products are added first.
  const PulseWeights weights(period, track);
  const std::vector<PulseGroup> groups =
      group_pulses(period, track, weights, 1, LagSums::kMostGroups);
  const std::vector<Complex128> summed =
      sum_over_stacks(fitting.residual, {track, track, weights, groups}, period.length,
                      [&](const Stack& stack, Complex128* sums) {
                        for (Index j = 0; j < period.length; ++j)
                          sums[j] = sums[j] + widened(stack.samples[j] * conj(stack.code[j]));
                      });
  std::vector<Complex64> products(transform_length(2 * period.length));
  std::ranges::transform(summed, products.begin(), [](Complex128 sum) { return narrowed(sum); });
  const std::vector<Complex64> bins = period.recording.ffts.transform(std::move(products));
  const double own = power(widened(bins.front()));
  double highest = std::max(2 * own, own + kClearGain * fitting.noise);
  std::optional<double> found;
  for (Index k = 1; k < length_of(bins); ++k) {
    const double frequency =
        std::remainder(track.received_at(0) + real(k) / real(length_of(bins)), 1.0);
    if (power(widened(bins[k])) <= highest || !fitting.motions.possible.holds(frequency)) continue;
    highest = power(widened(bins[k]));
    found = frequency;
  }
  if (!found) return;
  const double change = *found - track.received_at(0);
  track.receive_at(*found - (period.spacing > 0 ? std::remainder(change, 1 / period.spacing) : 0));
}

void cut_segments(Fitting& fitting) {
  // Segments serve to tell repeats apart, which many pulses hardly need beside the LagSums.
  const Index most = std::clamp<Index>(16 * kKiB / fitting.period().pulses(), 1, kSegmentsPerPulse);
  fitting.segments =
      Segments(fitting.residual, fitting.echo, fitting.motions.resolves_repeats ? most : 1);
}

void find_motion(Fitting& fitting, bool looks_far) {
  const Period& period = fitting.period();
  Track& track = fitting.echo.track;
  cut_segments(fitting);
  const Segments tapered = fitting.segments.tapered(period, track);
  Ascent ascent(fitting, tapered);
  const auto climb = [&] {
    fitting.summits = ascent.summits(fitting.noise);
    fitting.fluctuation = fluctuation_at(fitting, fitting.summits.front());
  };
  if (looks_far) ascent.look_far();
  climb();
  if (!looks_far && period.is_tapered() && fitting.fluctuation.is_significant) {
    ascent.look_far();  // An acceleration may have spread the target over several lines.
    climb();
  }
  if (fitting.fluctuation.of_phase > fitting.noise)
    fitting.summits = ascent.summits(fitting.fluctuation.of_phase);

  const Summit best = fitting.summits.front();
  track.frequency += best.frequency;
  track.chirp += best.chirp;
  fitting.segments.turn(best.frequency, best.chirp);
  if (!fitting.motions.resolves_repeats && period.spacing > 0) {
    const double repeats = std::round(track.frequency * period.spacing);
    if (repeats == 0) return;
    track.receive_at(track.received_at(0) - repeats / period.spacing);
    cut_segments(fitting);
  }
}

}  // namespace gpuproc::detect
