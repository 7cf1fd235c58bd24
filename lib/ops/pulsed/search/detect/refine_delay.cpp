#include <map>

#include "kernels/pulsed/host_loops.hpp"
#include "ops/pulsed/search/detect/refine.hpp"
#include "ops/pulsed/search/threshold.hpp"

namespace gpuproc::detect {
namespace {

/// In noise powers: what a delay more than a resolution away must gain, so that noise is not
/// chased.
constexpr double kFarGain = 8;

/// Scores tracks that differ from the filter's in delay alone.
class DelayScan {
 public:
  struct Score {
    Track track;
    double coherent = -1;
    double pulse_by_pulse =
        -1;  ///< The sum of the pulses' powers, which needs no phases to be right.
  };

  DelayScan(MatchedFilter& filter, double noise)
      : filter_(filter),
        period_(filter.period),
        far_penalty_(kFarGain * noise),
        known_(period_.pulses()) {
    for (Index pulse = 0; pulse < period_.pulses(); ++pulse) {
      energies_.push_back(energy_of(period_.code(pulse), period_.length));
    }
  }

  Score score(const Track& track) {
    Complex128 sum{};
    double powers = 0;
    for (Index pulse = 0; pulse < period_.pulses(); ++pulse) {
      const auto [place, is_new] = known_[pulse].try_emplace(track.delay_of(period_, pulse));
      if (is_new) place->second = filter_.correlate(pulse, place->first);
      sum = sum + place->second;
      if (energies_[pulse] > 0) powers += power(place->second) / energies_[pulse];
    }
    const Index middle = period_.pulses() / 2;
    const Index moved = track.delay_of(period_, middle) - filter_.track().delay_of(period_, middle);
    const bool far = static_cast<double>(std::abs(moved)) >= period_.resolution;
    return {track, power(sum) - (far ? far_penalty_ : 0), powers};
  }

  /// The best by `measure` of the delays from `low` to `high`: coarsely, then ever finer around it.
  Score best(bool walks, double low, double high, double Score::*measure) {
    Track track = filter_.track();
    track.walks = walks;
    Score found;
    const auto attempt = [&](double delay) {
      track.delay = delay;
      const Score tried = score(track);
      if (tried.*measure > found.*measure || found.pulse_by_pulse < 0) found = tried;
    };
    double step = std::exp2(std::floor(std::log2(std::max(period_.resolution / 2, 1.0))));
    // A walking delay is rounded in each pulse, so fractions of a sample matter.
    const double finest = walks ? 1.0 / 32 : 1;
    if (walks) step /= 2;
    for (Index i = 0; i <= static_cast<Index>((high - low) / step); ++i)
      attempt(std::round(low) + static_cast<double>(i) * step);
    while (step > finest) {
      step /= 2;
      const double centre = found.track.delay;
      for (const double side : {-step, step}) attempt(centre + side);
    }
    return found;
  }

 private:
  MatchedFilter& filter_;
  const Period& period_;
  double far_penalty_;
  std::vector<double> energies_;
  std::vector<std::map<Index, Complex128>> known_;  // Each pulse's correlation, by delay.
};

}  // namespace

bool find_delay(MatchedFilter& filter, double noise, Index reach) {
  using Score = DelayScan::Score;
  const Period& period = filter.period;
  const Track before = filter.track();
  double least = 0;
  double most = 0;
  for (Index pulse = 0; pulse < period.pulses(); ++pulse) {
    least = std::min(least, before.moved(period, pulse));
    most = std::max(most, before.moved(period, pulse));
  }

  DelayScan scan(filter, noise);
  const Score present = scan.score(before);
  Score coherent = present;
  Score by_pulse = present;
  for (const bool walks : {before.walks, !before.walks}) {
    if (walks != before.walks && most - least < 0.25) continue;
    // A track of the other kind may cross this one at any pulse.
    double low = before.delay - static_cast<double>(reach);
    double high = before.delay + static_cast<double>(reach);
    if (walks != before.walks) {
      low += walks ? -most : least;
      high += walks ? -least : most;
    }
    const Score first = scan.best(walks, low, high, &Score::coherent);
    if (first.coherent > coherent.coherent) coherent = first;
    const Score second = scan.best(walks, low, high, &Score::pulse_by_pulse);
    if (second.pulse_by_pulse > by_pulse.pulse_by_pulse) by_pulse = second;
  }
  // Where the grid met a fast target in a few pulses only, its phases across them mean nothing.
  const auto pulses = static_cast<double>(period.pulses());
  const bool phases_mislead = by_pulse.pulse_by_pulse - coherent.pulse_by_pulse >
                              noise * (rarely_exceeded_sum(pulses) - pulses);
  filter.follow(phases_mislead ? by_pulse.track : coherent.track);
  return filter.track().delay != before.delay || filter.track().walks != before.walks;
}

}  // namespace gpuproc::detect
