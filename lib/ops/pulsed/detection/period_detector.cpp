#include "ops/pulsed/detection/period_detector.hpp"

#include "ops/pulsed/detection/channel_values.hpp"
#include "ops/pulsed/detection/misfit.hpp"

namespace gpuproc::detect {
namespace {

/// The most targets within a code's length that are subtracted on trial.
constexpr Index kMostOnTrial = 3;

/// How many lines of a transform over the period lie between two tracks' phases across the pulses.
double lines_between(const Period& period, const Track& one, const Track& other) {
  if (period.pulses() == 1) return 0;
  return std::abs(std::remainder(one.frequency - other.frequency, 1 / period.spacing)) *
         period.span();
}

/// True if `weaker` may be what the model of `stronger` missed.
bool explains(const Period& period, const Target& stronger, const Target& weaker) {
  const Track& own = weaker.track();
  const Track& other = stronger.track();
  if (lines_between(period, own, other) > 2.5 && !weaker.fit.fades) return false;
  const double cycles = (own.frequency - other.frequency) * real(period.length);
  const double samples = own.delay - other.delay;
  const double ringing = std::abs(cycles) < 0.5 ? ringing_at(stronger.fit.echo, samples) : 0;
  return weaker.fit.power <
         stronger.fit.power * std::max(spill_at(*period.waveform, samples, cycles), ringing);
}

/// True if what is left under an echo of this power may be a few more echoes, none of them
/// stronger.
bool may_be_among_others(const Period& period, double power, const Noise& noise) {
  return noise.of_samples * real(period.pulses() * period.length) < 2.5 * power;
}

bool any_holds(const std::vector<Range>& ranges, Index delay) {
  return std::ranges::any_of(ranges,
                             [delay](Range one) { return delay >= one.begin && delay < one.end; });
}

double misfit_of(const Target& target) {
  return std::max(target.fit.misfit, target.noise.at_edges);
}

/// True if a fit with the one as its noise would differ from a fit with the other.
bool differ(double one, double other) { return std::max(one, other) > 1.6 * std::min(one, other); }

}  // namespace

std::vector<Index> PeriodDetector::overlapping(const Track& track) const {
  std::vector<Index> keys;
  const Range own = track.samples(period_, kHalfTaps);
  for (const auto& [key, target] : subtracted_) {
    if (!intersect(own, target.track().samples(period_, kHalfTaps)).empty()) keys.push_back(key);
  }
  return keys;
}

bool PeriodDetector::is_leftover(const Target& target) const {
  const auto is_parent = [&](const auto& entry) { return explains(period_, entry.second, target); };
  const double delay = target.track().delay;
  const double reach = 4 * period_.waveform->resolution;
  return std::ranges::any_of(subtracted_, is_parent) ||
         std::any_of(faint_.lower_bound(delay - reach), faint_.upper_bound(delay + reach),
                     is_parent);
}

/// Samples in single precision hold nothing that is 130 dB below the strongest echo.
Noise PeriodDetector::above_floor(Noise noise, const Fit& fit) const {
  double strongest = fit.power;
  for (const auto& [key, target] : subtracted_) strongest = std::max(strongest, target.fit.power);
  const double floor = std::max(1e-13 * strongest, 1e-300);
  noise.power = std::fmax(noise.power, floor);
  if (!(noise.matched > 0)) noise.matched = noise.power * std::fmax(1, fit.power / fit.plain_power);
  noise.matched = std::max(noise.matched, floor);
  return noise;
}

void PeriodDetector::look_at(Target& target, std::optional<Index> key) {
  if (period_.train.channel_count() == 1) return;
  if (key) residual_.restore(*key);
  const std::vector<Complex128> gains =
      channel_gains(residual_, key ? target.fit.echo : Echo{target.candidate.track});
  residual_.look_at(gains);
  if (key) residual_.subtract(*key, target.fit.echo, gains);
  if (!key && target.candidate.noise) target.candidate.noise->power *= residual_.beam_noise();
}

bool PeriodDetector::take_first_look(Target& target) {
  const Candidate& candidate = target.candidate;
  target.fit = fit_amplitudes(residual_, candidate.track);
  residual_.subtract(next_key_, target.fit.echo);
  target.noise = above_floor(grid_->noise_at(target.fit), target.fit);
  residual_.restore(next_key_);
  // A fit finds more of the target, and takes more of it out of a noise of few samples.
  const double hope = candidate.is_prominent ? 20 : target.noise.samples < 256 ? 2.5 : 1.4;
  return grid_->detects(candidate, hope * candidate.power, target.noise) ||
         (candidate.is_prominent &&
          may_be_among_others(period_, 2 * candidate.power, target.noise));
}

Ridge PeriodDetector::ridge_before_fit(const Target& target) {
  const Track& track = target.candidate.track;
  const double reach = real(ridge_reach(*period_.waveform)) / 4;
  for (const auto& [other, ridge] : ridges_) {
    const bool is_same = std::abs(other.frequency - track.frequency) * period_.span() < 0.3 &&
                         std::abs(other.delay - track.delay) < reach;
    if (is_same && ridge.needed > 2 * target.candidate.power) return ridge;
  }
  const Ridge ridge = ridge_at(residual_, track, target.noise.power, grid_->threshold);
  if (ridge.needed > 0) ridges_.push_back({track, ridge});
  return ridge;
}

std::optional<Fit> PeriodDetector::fit_of(const Target& target, bool is_new) const {
  const Candidate& candidate = target.candidate;
  Outlook outlook{.noise = target.disturbance(target.noise.power),
                  .matched = is_new ? 0 : target.disturbance(target.noise.matched),
                  .misfit = is_new ? 0 : target.fit.misfit,
                  .at_edges = is_new ? 0 : target.noise.at_edges,
                  .reach = is_new ? candidate.reach : 0,
                  .absorbs_all = target.absorbs_all};
  if (is_new && !candidate.noise) {
    outlook.is_enough = [&](double power) {
      // A fit takes more of the target out of a noise of few samples.
      return grid_->detects(candidate, (target.noise.samples < 256 ? 2 : 1) * power,
                            target.noise) ||
             (candidate.is_prominent && may_be_among_others(period_, power, target.noise));
    };
  }
  return fit_echo(residual_, grid_->motions, is_new ? Echo{candidate.track} : target.fit.echo,
                  outlook);
}

bool PeriodDetector::fit_and_subtract(Index key, Target& target, bool is_new) {
  constexpr int kMostRounds = 6;
  for (int round = 1;; ++round) {
    const double misfit = is_new && round == 1 ? 0 : misfit_of(target);
    residual_.restore(key);
    // The caller has made a new target's first fit.
    if (!is_new || round > 1) {
      std::optional<Fit> fit = fit_of(target, false);
      if (!fit) return false;
      target.fit = std::move(*fit);
    }
    residual_.subtract(key, target.fit.echo);
    target.noise = above_floor(grid_->noise_at(target.fit), target.fit);
    const double noise = target.disturbance(target.noise.matched);
    const bool misfit_differs = grid_->motions.resolves_repeats &&
                                differ(std::max(misfit, noise), std::max(misfit_of(target), noise));
    if (round < kMostRounds && (differ(noise, target.fit.noise) || misfit_differs)) continue;
    const double scale = std::sqrt(noise / std::exchange(target.fit.noise, noise));
    target.fit.delay_error *= scale;
    target.fit.frequency_error *= scale;
    return true;
  }
}

bool PeriodDetector::clears_ridge(Target& target) {
  target.ridge = ridge_at(residual_, target.track(), target.noise.power, grid_->threshold);
  // A fit lifts the peaks of clutter too, which the ridge's level does not allow for.
  const double most = target.candidate.noise ? 1.4 * target.candidate.power : HUGE_VAL;
  return std::min(target.fit.plain_power, most) > target.ridge.needed;
}

bool PeriodDetector::try_subtracting(Index key, Target& target, bool is_on_ridge) {
  const Candidate& candidate = target.candidate;
  residual_.subtract(key, target.fit.echo);
  if (is_on_ridge && !clears_ridge(target) && !candidate.is_prominent) return false;
  if (!fit_and_subtract(key, target, true) || is_leftover(target)) return false;
  const bool is_clear = target.ridge.needed == 0 || clears_ridge(target);
  target.is_detected = is_clear && grid_->detects(candidate, target.fit.plain_power, target.noise);
  if (target.is_detected || !candidate.is_prominent) return target.is_detected;

  const Index on_trial = std::ranges::count_if(overlapping(target.track()), [this](Index other) {
    return !subtracted_.at(other).is_detected;
  });
  return on_trial < kMostOnTrial && may_be_among_others(period_, target.fit.power, target.noise);
}

const Target* PeriodDetector::examine(const Candidate& found) {
  Target target{found};
  look_at(target, std::nullopt);
  const Candidate& candidate = target.candidate;
  if (candidate.noise) {
    target.noise =
        above_floor(*candidate.noise, {.power = candidate.power, .plain_power = HUGE_VAL});
  } else if (!take_first_look(target)) {
    return nullptr;
  }
  const std::vector<Index> near = overlapping(candidate.track);
  // What an echo's model has missed forms a ridge too. Only on its own line may that be as strong
  // as a weak candidate.
  const bool may_be_on_ridge =
      candidate.may_be_on_ridge || std::ranges::any_of(near, [&](Index key) {
        return !candidate.interpolated ||
               lines_between(period_, candidate.track, subtracted_.at(key).track()) < 4;
      });
  const Ridge ridge = may_be_on_ridge ? ridge_before_fit(target) : Ridge();
  // A fit finds more of the target, and its own sidelobes may be much of the ridge.
  const double hope = 1.5 + (candidate.is_prominent ? 1000 : 300) * period_.waveform->mean_sidelobe;
  if (ridge.needed > hope * candidate.power) return nullptr;
  // A neighbour would take what it has spared for its own, unless that is subtracted.
  const bool is_spared = std::ranges::any_of(
      near, [this](Index key) { return subtracted_.at(key).fit.spares_neighbour; });
  const bool is_weak = candidate.interpolated && !is_spared && candidate.power > ridge.needed;
  std::optional<Fit> fit = is_weak ? candidate.interpolated : fit_of(target, true);
  if (!fit) return nullptr;
  target.fit = std::move(*fit);
  if (is_leftover(target)) return nullptr;

  const bool is_crowded = length_of(near) >= kMostOverlapping;
  const bool is_faint =
      !candidate.has_sidelobes && !target.fit.fades && !is_spared && candidate.power > ridge.needed;
  if (candidate.noise && (is_weak || is_faint || is_crowded)) {
    target.noise = above_floor(*candidate.noise, target.fit);
    target.is_detected = candidate.power > ridge.needed;
    if (target.is_detected) faint_.emplace(target.track().delay, target);
    return nullptr;
  }

  const Index key = next_key_++;
  const bool stays = try_subtracting(key, target, ridge.needed > 0);
  if (!stays || is_crowded) {
    residual_.restore(key);
    if (stays && target.is_detected) faint_.emplace(target.track().delay, target);
    return nullptr;
  }
  const Target& kept = subtracted_[key] = std::move(target);
  mark_neighbours(key);
  return &kept;
}

void PeriodDetector::mark_neighbours(Index key) {
  const Target& target = subtracted_.at(key);
  const Range shadow = grid_->shadow_of(target.track(), target.fit.power / target.noise.power);
  changes_.push_back({shadow, target.is_detected ? target.noise.power : 0});
  for (const Index other : overlapping(target.track())) {
    Target& neighbour = subtracted_.at(other);
    // A window keeps apart the lines of pulses that share their code. An amplitude for each pulse
    // has taken up the sidelobes on every line.
    const bool is_apart = period_.is_tapered() && period_.train.has_one_code &&
                          neighbour.fit.echo.amplitudes.size() == 1 &&
                          lines_between(period_, target.track(), neighbour.track()) > 12;
    if (other != key && (!is_apart || neighbour.fit.spares_neighbour)) neighbour.needs_refit = true;
  }
}

void PeriodDetector::refit(Index key, Target& target) {
  const Target before = target;
  target.needs_refit = false;
  look_at(target, key);
  target.noise = above_floor(grid_->noise_at(target.fit), target.fit);
  const bool was_clear = target.ridge.needed == 0 || clears_ridge(target);
  const bool remains = fit_and_subtract(key, target, false) && !is_leftover(target);
  target.is_detected = remains &&
                       grid_->detects(target.candidate, target.fit.plain_power, target.noise) &&
                       (was_clear || clears_ridge(target));
  // A ghost of two overlapping targets fades once both are fitted together.
  if (!remains || (before.is_detected && target.snr() < grid_->threshold / 2)) {
    mark_neighbours(key);
    residual_.restore(key);
    subtracted_.erase(key);
    return;
  }
  const double moved = (target.track().delay - before.track().delay) / period_.waveform->resolution;
  const double change = std::pow(std::sqrt(target.fit.power) - std::sqrt(before.fit.power), 2) +
                        3 * target.fit.power * moved * moved;
  const bool is_richer = target.absorbs_all && before.fit.spares_neighbour;
  if (is_richer || target.is_detected != before.is_detected || change > target.noise.power ||
      target.noise.power < 0.8 * before.noise.power)
    mark_neighbours(key);
}

void PeriodDetector::settle() {
  constexpr int kMostTurns = 10;
  // Echoes that the model does not suit would move each other without end.
  const Index most_refits = 200 + 10 * next_key_;
  for (int turn = 0; turn < kMostTurns; ++turn) {
    for (auto next = subtracted_.begin(); next != subtracted_.end();) {
      auto& [key, target] = *next++;
      if (!target.needs_refit || refits_ >= most_refits) continue;
      ++refits_;
      refit(key, target);
    }
  }
}

bool PeriodDetector::take_round() {
  constexpr Index kMostRounds = 4 * kMostOverlapping;
  std::vector<Candidate> candidates = std::exchange(pending_, {});
  std::ranges::move(grid_->take_candidates(), std::back_inserter(candidates));
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::power);
  std::vector<Range> busy;
  std::vector<Range> dismissed;
  for (const Candidate& candidate : candidates) {
    period_.recording.pool.check_stop();
    if (any_holds(busy, candidate.delay)) {
      // It may be a target yet, with the weaker peaks around it as its sidelobes.
      const double snr = candidate.noise ? candidate.power / candidate.noise->power : HUGE_VAL;
      if (candidate.noise ? candidate.has_sidelobes : candidate.is_prominent)
        busy.push_back(grid_->shadow_of(candidate.track, snr));
      pending_.push_back(candidate);
    } else if (any_holds(dismissed, candidate.delay)) {
      continue;
    } else if (examine(candidate) != nullptr) {
      busy.push_back(changes_.back().delays);
      ridges_.clear();
    } else if (!candidate.noise) {
      const auto half = static_cast<Index>(period_.waveform->resolution / 2);
      dismissed.push_back({candidate.delay - half, candidate.delay + half + 1});
    }
  }
  for (auto& [key, target] : subtracted_) {
    // No second target has turned up in what it spared, so that is its own.
    if (!changes_.empty() || !target.fit.spares_neighbour) continue;
    target.needs_refit = target.absorbs_all = true;
  }
  settle();

  const bool goes_on = !changes_.empty() && ++rounds_ < kMostRounds;
  for (const auto& [delays, noise] : std::exchange(changes_, {})) {
    if (!goes_on) break;
    grid_->forget(delays, noise);
    const std::vector<Range> forgotten{delays};
    std::erase_if(pending_, [&](const Candidate& one) { return any_holds(forgotten, one.delay); });
    std::erase_if(
        faint_, [&](const auto& one) { return any_holds(forgotten, one.second.candidate.delay); });
  }
  ridges_.clear();
  return goes_on;
}

std::vector<Target> PeriodDetector::targets() const {
  std::vector<Target> reported;
  const auto report = [&](const Target& target) {
    const double frequency = target.track().frequency_at(period_.start);
    const double outside = std::abs(frequency - grid_->motions.asked.nearest_to(frequency));
    if (target.is_detected && outside <= 2 * target.fit.frequency_error && !is_leftover(target))
      reported.push_back(target);
  };
  for (const auto& [key, target] : subtracted_) report(target);
  for (const auto& [delay, target] : faint_) report(target);
  return reported;
}

}  // namespace gpuproc::detect
