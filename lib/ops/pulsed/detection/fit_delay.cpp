#include <numeric>

#include "ops/pulsed/detection/chances.hpp"
#include "ops/pulsed/detection/fitting.hpp"
#include "ops/pulsed/detection/profile.hpp"

namespace gpuproc::detect {
namespace {

/// The best whole delay by one measure.
struct Choice {
  void consider(const Track& tried, double its_score, double its_by_pulse) {
    if (its_score > score) *this = {tried, its_score, its_by_pulse};
  }

  Track track;
  double score = -HUGE_VAL;
  double by_pulse = 0;
};

void find_drift(Fitting& fitting, LagSums& sums) {
  const Period& period = fitting.period();
  Track& track = fitting.echo.track;
  const auto merit = [&](double samples) {
    Track tried = track;
    tried.drift = samples / period.span();
    return fitting.power_of(sums, tried, fitting.echo.response) / fitting.doubt();
  };
  const Node best =
      summit_near(merit, track.drift * period.span(), 0.2, delays_near(*period.waveform, 0));
  const double drift = best.merit > merit(0) + kClearGain ? best.at / period.span() : 0;
  if (drift != track.drift) track = retimed(track, track.walk, drift);
}

/// Each pulse gets a delay of its own, as where a trigger is not locked to the sample clock.
bool find_jitter(Fitting& fitting, LagSums& sums) {
  constexpr double kReach = 0.7;
  Track& track = fitting.echo.track;
  const Index pulses = length_of(sums.groups());
  const bool had_jitter = !std::exchange(track.jitter, {}).empty();
  sums.follow(track);
  std::vector<float> jitter;
  double gain = 0;
  for (Index pulse = 0; pulse < pulses; ++pulse) {
    const double delay = sums.groups()[pulse].delay_of(track);
    const auto merit = [&](double by) {
      return sums.match(pulse, fitting.echo.response, delay + by).power() / fitting.doubt();
    };
    const Node best = summit_near(merit, 0, 0.25, {-kReach, kReach});
    gain += best.merit - merit(0);
    jitter.push_back(static_cast<float>(best.at));
  }
  if (!(gain > rarely_exceeded_sum(real(pulses) / 2))) return had_jitter;
  const double mean = std::reduce(jitter.begin(), jitter.end(), 0.0) / real(pulses);
  for (float& one : jitter) one -= static_cast<float>(mean);
  track.delay += mean;
  track.jitter = std::move(jitter);
  return true;
}

}  // namespace

Track retimed(Track track, double walk, double drift) {
  const double received = track.received_at(0);
  track.walk = walk;
  track.drift = drift;
  track.receive_at(received);
  return track;
}

double Fitting::power_of(LagSums& sums, const Track& track, Index response) const {
  const LagSums::Powers powers = sums.powers(track, response);
  if (period().is_tapered() || !sums.has_each_pulse()) return powers.coherent;
  const double share = fluctuation.is_incoherent ? 1 : 1 - noise / fluctuation.level;
  return std::lerp(powers.coherent, powers.by_group, std::max(share, 0.0));
}

Node Fitting::best_delay(LagSums& sums, Track track, Index response) const {
  const auto merit = [&](double delay) {
    track.delay = delay;
    return power_of(sums, track, response) / doubt();
  };
  return summit_near(merit, track.delay, 0.3, delays_near(*period().waveform, track.delay));
}

void find_whole_delay(Fitting& fitting, double reach) {
  const Period& period = fitting.period();
  const Track before = fitting.echo.track;
  const Track walking = retimed(before, period.recording.delay_per_turn, 0);
  const double walked = real(walking.delays(period, 0).size() - 2);
  const bool may_stand = std::abs(walking.rate_at(0)) * period.span() > 0.5 && period.pulses() > 1;
  const double resolution = period.waveform->resolution;
  fitting.echo.track = walking;
  if (!may_stand && reach <= 1 + resolution / 2) return;

  const Index farthest = std::llround(reach + walked / 2);
  const bool with_pulses = !period.is_tapered() && period.pulses() > 1;
  Choice coherent;
  Choice by_pulse;
  for (const bool walks : {true, false}) {
    if (!walks && !may_stand) break;
    Track track = walks ? walking : retimed(before, 0, 0);
    const RangeProfile profile(fitting.residual, track, farthest, with_pulses);
    for (Index lag = -farthest; lag <= farthest; ++lag) {
      track.delay = before.delay + real(lag);
      // Neither noise nor a tie may draw a target away from its cell, or stop its walk.
      const double strays = (real(std::abs(lag)) > resolution ? 1 : 0) + (walks ? 0 : 1);
      const double penalty = strays * kClearGain * fitting.noise;
      const double apart = with_pulses ? profile.by_pulse[farthest + lag] : 0;
      coherent.consider(track, profile.coherent[farthest + lag] - penalty, apart);
      by_pulse.consider(track, apart - penalty, apart);
    }
  }
  // Where the grid met a fast target in a few pulses only, its phases across them mean nothing.
  const double pulses = real(period.pulses());
  const bool phases_mislead = by_pulse.by_pulse - coherent.by_pulse >
                              fitting.noise * (rarely_exceeded_sum(pulses) - pulses);
  fitting.echo.track = phases_mislead ? by_pulse.track : coherent.track;
}

void find_delay(Fitting& fitting, LagSums& sums) {
  Echo& echo = fitting.echo;
  Track tried = echo.track;
  const auto merit = [&](Arrival arrival) {
    tried.delay = arrival.delay;
    return fitting.power_of(sums, tried, arrival.response) / fitting.doubt();
  };
  const Arrival best =
      find_arrival(*fitting.period().waveform, merit, {echo.response, echo.track.delay});
  echo.response = best.response;
  echo.track.delay = best.delay;
}

void find_timing(Fitting& fitting, LagSums& sums) {
  const Period& period = fitting.period();
  Track& track = fitting.echo.track;
  if (!period.lateness.empty()) {
    const auto merit = [&](bool is_late) {
      Track tried = track;
      tried.is_late = is_late;
      return fitting.best_delay(sums, tried, fitting.echo.response).merit;
    };
    const bool is_late = merit(true) + 2 > merit(false);
    if (std::exchange(track.is_late, is_late) != is_late) find_delay(fitting, sums);
  }
  if (length_of(sums.groups()) < 3) return;
  if (track.jitter.empty()) find_drift(fitting, sums);
  if (period.is_tapered() || !sums.has_each_pulse()) return;
  // Jitter looks like a narrower response, so the two are fitted in turn.
  for (int round = 0; round < 2 && find_jitter(fitting, sums); ++round) find_delay(fitting, sums);
}

double delay_deviation(const Fitting& fitting, LagSums& sums, double noise) {
  const Period& period = fitting.period();
  const Track& chosen = fitting.echo.track;
  Track track = chosen;
  const auto merit = [&](double delay) {
    track.delay = delay;
    return fitting.power_of(sums, track, fitting.echo.response) / noise;
  };
  double variance = std::pow(deviation_of_delay(*period.waveform, merit, chosen.delay), 2);
  if (chosen.drift != 0) variance *= 4;  // A line through the middle is less sure at its start.
  for (const float jitter : chosen.jitter)
    variance += jitter * jitter / std::pow(real(period.pulses()), 2);
  return std::sqrt(variance);
}

}  // namespace gpuproc::detect
