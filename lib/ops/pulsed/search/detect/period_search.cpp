#include "ops/pulsed/search/detect/period_search.hpp"

#include "ops/pulsed/search/threshold.hpp"

namespace gpuproc::detect {

PeriodSearch::PeriodSearch(const Recording& recording, const SearchGrid& grid, const Screen& screen,
                           FftCache& ffts, Index number, Index valid_pulses, Peaks peaks,
                           Index known)
    : screen_(screen),
      ffts_(ffts),
      period_(recording, grid, number, valid_pulses),
      residual_(period_),
      peaks_(std::move(peaks)),
      dismissed_(period_.train.gates.delays.size()) {
  for (Index gate = known; gate < length_of(dismissed_); ++gate) stale_.push_back(gate);
}

PulseTrain PeriodSearch::stale_train() const {
  std::vector<Index> delays(stale_.size());
  for (std::size_t i = 0; i < delays.size(); ++i) delays[i] = period_.train.gates.delays[stale_[i]];
  return residual_.train(std::move(delays));
}

void PeriodSearch::refresh(const Peaks& peaks) {
  for (std::size_t i = 0; i < stale_.size(); ++i) {
    for (int map = 0; map < kPeakMaps; ++map) peaks_[map][stale_[i]] = peaks[map][i];
    dismissed_[stale_[i]] = false;
  }
  stale_.clear();
}

Track PeriodSearch::track_at(Index gate) const {
  const SearchGrid& grid = period_.grid;
  const auto decimation = static_cast<double>(grid.options.decimation);
  return {
      static_cast<double>(period_.train.gates.delays[gate]),
      peaks_[kPeakVelocity][gate] / grid.velocity_per_frequency() / decimation,
      peaks_[kPeakAcceleration][gate] * grid.chirp_per_acceleration() / (decimation * decimation),
      grid.walk.reach > 0};
}

/// How far from a gate its target may be: up to the next gate, and at least two resolutions.
Index PeriodSearch::reach_of(Index gate) const {
  const std::vector<Index>& delays = period_.train.gates.delays;
  const Range own = screen_.places_of({delays[gate], delays[gate] + 1});
  Index reach = std::llround(2 * period_.resolution);
  for (const Index place : {own.begin - 1, own.end}) {
    if (place < 0 || place >= length_of(delays)) continue;
    reach = std::max(reach, std::abs(delays[screen_.by_delay()[place]] - delays[gate]));
  }
  return std::min(reach, period_.length);
}

Range PeriodSearch::shadow_of(const Track& track) const {
  Range delays{kHuge, -kHuge};
  for (Index pulse = 0; pulse < period_.pulses(); ++pulse) {
    const Index delay = track.delay_of(period_, pulse);
    delays = {std::min(delays.begin, delay), std::max(delays.end, delay + 1)};
  }
  const Walk walk = period_.grid.walk;
  const Index margin = period_.length - 1 + Echo::kSkirt + walk.reach * walk.step;
  return {delays.begin - margin, delays.end + margin};
}

std::vector<Index> PeriodSearch::overlapping(const Track& track) const {
  const Range shadow = shadow_of(track);
  std::vector<Index> found;
  for (Index i = 0; i < length_of(targets_); ++i) {
    const Index delay = std::llround(targets_[i].track.delay);
    if (delay >= shadow.begin && delay < shadow.end) found.push_back(i);
  }
  return found;
}

/// A receiver's filter spreads an echo over more delays than its model has. That spill has the
/// target's Doppler shift, and its power falls at least as the square of the distance.
bool PeriodSearch::is_leftover(const Target& target) const {
  const Index middle = period_.pulses() / 2;
  const auto explains = [&](const Target& other) {
    const double shift =
        target.track.frequency_at(period_.middle) - other.track.frequency_at(period_.middle);
    const auto distance = static_cast<double>(
        std::abs(target.track.delay_of(period_, middle) - other.track.delay_of(period_, middle)));
    const double spill = 0.25 / std::pow(std::max(1.0, distance / period_.resolution), 2);
    const auto length = static_cast<double>(period_.length);
    return std::abs(shift) * length < 1.5 && distance < length &&
           target.power < spill * other.power;
  };
  return std::ranges::any_of(targets_, explains);
}

/// Samples in single precision hold nothing that is 130 dB below the strongest echo.
double PeriodSearch::noise_floor(double power) const {
  for (const Target& target : targets_) power = std::max(power, target.power);
  return 1e-13 * power;
}

std::pair<Target, Echo> PeriodSearch::refine(MatchedFilter& filter, double noise,
                                             Index reach) const {
  // Each round's fit lowers the noise, by which the next one judges what is significant.
  constexpr int kMostRounds = 6;
  for (int round = 1;; ++round) {
    const bool moved =
        find_delay(filter, noise, round == 1 ? reach : std::llround(period_.resolution) + 1);
    const MotionErrors errors = find_motion(filter, noise, ffts_);
    EchoFit fit = fit_echo(filter);
    fit.noise.power = std::max(fit.noise.power, noise_floor(fit.power));
    const bool settled = round > 1 && !moved && fit.noise.power > 0.8 * noise;
    if (settled || round == kMostRounds) {
      return {Target{filter.track(), errors, fit.power, fit.noise}, std::move(fit.echo)};
    }
    noise = fit.noise.power;
  }
}

bool PeriodSearch::examine(Candidate candidate) {
  const double peak = peaks_[kPeakPower][candidate.gate];
  const auto needed = [&](Noise noise) {
    return over_estimated_noise(screen_.threshold(), noise.samples) *
           std::max(noise.power, noise_floor(peak));
  };
  MatchedFilter filter(period_, residual_);
  filter.follow(track_at(candidate.gate));
  const Noise first = fit_echo(filter).noise;
  // A fit off the grid takes more of a target out of the noise, but of a weak one not much more.
  if (!(peak > (candidate.prominent ? 0.1 : 0.4) * needed(first))) return false;

  const double noise = std::max(first.power, noise_floor(peak));
  find_alias(filter, noise, ffts_);
  auto [target, echo] = refine(filter, noise, reach_of(candidate.gate));
  // The threshold is for the grid's cells, so it is the grid's peak that must pass it.
  if (!(peak > needed(target.noise) && target.power > peak / 2)) return false;

  std::vector<Index> group = overlapping(target.track);
  if (length_of(group) >= kMostOverlapping) {
    crowded_ = true;
    return false;
  }
  target.leftover = is_leftover(target);
  targets_.push_back(target);
  residual_.echoes.push_back(std::move(echo));
  group.push_back(length_of(targets_) - 1);
  if (group.size() > 1) refit(group);
  return true;
}

/// Each was fitted with the others' echoes still in the samples. They take turns until that is
/// undone.
void PeriodSearch::refit(const std::vector<Index>& group) {
  constexpr int kMostTurns = 8;
  bool changed = true;
  for (int turn = 0; changed && turn < kMostTurns; ++turn) {
    changed = false;
    for (const Index i : group) {
      residual_.echoes[i] = {};
      MatchedFilter filter(period_, residual_);
      filter.follow(targets_[i].track);
      const double noise = std::max(fit_echo(filter).noise.power, noise_floor(0));
      auto [target, echo] = refine(filter, noise, std::llround(period_.resolution));
      changed = changed || target.noise.power < 0.9 * targets_[i].noise.power;
      target.leftover = targets_[i].leftover;
      targets_[i] = target;
      residual_.echoes[i] = std::move(echo);
    }
  }
}

void PeriodSearch::take_round() {
  const std::vector<Index>& delays = period_.train.gates.delays;
  std::vector<bool> waiting(delays.size());
  std::vector<bool> changed(delays.size());
  const auto mark = [this](std::vector<bool>& marks, Range some) {
    const Range places = screen_.places_of(some);
    for (Index place = places.begin; place < places.end; ++place)
      marks[screen_.by_delay()[place]] = true;
  };
  for (const Candidate candidate : screen_.candidates(peaks_, period_.pulses(), &residual_)) {
    const Index gate = candidate.gate;
    if (dismissed_[gate] || changed[gate]) {
      // It may be a target yet, with the weaker peaks around it as its sidelobes.
      if (changed[gate] && candidate.prominent) mark(waiting, shadow_of(track_at(gate)));
      continue;
    }
    if (waiting[gate]) continue;
    if (!examine(candidate)) {
      const auto half = static_cast<Index>(period_.resolution / 2);
      mark(dismissed_, {delays[gate] - half, delays[gate] + half + 1});
      continue;
    }
    for (const Index i : overlapping(targets_.back().track))
      mark(changed, shadow_of(targets_[i].track));
    changed[gate] = true;
  }
  for (const Index gate : screen_.by_delay()) {
    if (changed[gate]) stale_.push_back(gate);
  }
}

std::vector<Target> PeriodSearch::targets() const {
  const auto [lowest, highest] = period_.grid.frequency_limits();
  const auto decimation = static_cast<double>(period_.grid.options.decimation);
  std::vector<Target> reported;
  for (const Target& target : targets_) {
    const double frequency = target.track.frequency * decimation;
    const double slack = 2 * target.errors.frequency * decimation;
    const bool asked_for = frequency + slack >= lowest && frequency - slack <= highest;
    // A ghost of two overlapping targets fades once both are fitted together.
    const bool remains = target.power > screen_.threshold() * target.noise.power / 2;
    if (asked_for && remains && !target.leftover) reported.push_back(target);
  }
  std::ranges::stable_sort(reported, std::greater(), &Target::power);
  return reported;
}

}  // namespace gpuproc::detect
