#include "ops/pulsed/detection/fitting.hpp"
#include "ops/pulsed/detection/misfit.hpp"

namespace gpuproc::detect {
namespace {

/// In noise powers. A weaker echo shows nothing of its timing or its filters.
constexpr double kStrong = 100;
/// With fewer samples in a code, an amplitude for each pulse would take much of the noise too.
constexpr Index kShortestFading = 8;

/// `raw` has a segment for each pulse.
std::vector<Complex128> amplitudes_of(const Period& period, const Track& track, const Segments& raw,
                                      bool fades) {
  const double scale = raw.energy > 0 ? 1 / std::sqrt(raw.energy) : 0;
  const Complex128 steady = raw.tapered(period, track).total() * scale;
  std::vector<Complex128> amplitudes(fades ? raw.size() : 1, steady);
  for (Index pulse = 0; fades && pulse < raw.size(); ++pulse) {
    if (raw.shares[pulse] > 0) amplitudes[pulse] = raw.sums[pulse] * (scale / raw.shares[pulse]);
  }
  return amplitudes;
}

LagSums::Detail detail_for(const Fitting& fitting) {
  const Period& period = fitting.period();
  if (!fitting.motions.resolves_repeats) {
    if (fitting.summits.front().power < kStrong * fitting.noise) return {};
    return {.groups = fitting.fluctuation.has_clutter ? LagSums::kMostGroups : 8};
  }
  // Along a chirp's ridge the likelihood is so flat that segments would be too rough.
  return {.groups = fitting.fluctuation.is_significant ? LagSums::kMostGroups : 32,
          .segments = period.waveform->coupling == 0 ? 16 : 1};
}

/// Adds what the response misses to the echo, and what remains to the doubts about its delay.
void correct_response(Fitting& fitting, const Outlook& outlook, Fit& fit) {
  const bool fades = fitting.fluctuation.is_significant && !fitting.period().is_tapered();
  Misfit misfit(fitting.residual, fitting.echo, fades, fitting.noise);
  fit.misfit = misfit.of_phase;
  fit.spares_neighbour = misfit.has_point && !outlook.absorbs_all;
  if (fit.spares_neighbour || misfit.correction.empty()) return;
  fitting.echo.correction = std::move(misfit.correction);
  cut_segments(fitting);
}

/// A long pulse is stretched by its target's motion, unless a tracker has taken that out.
void find_stretch(Fitting& fitting, double target) {
  const Period& period = fitting.period();
  const double stretch = fitting.echo.track.rate_at(0) * real(period.length);
  if (target * stretch * stretch < 100 * fitting.noise * period.waveform->resolution) return;
  Segments before = std::move(fitting.segments);
  fitting.echo.stretch = std::clamp(stretch, -1.0, 1.0);
  cut_segments(fitting);
  if (power(fitting.segments.total()) > power(before.total())) return;
  fitting.echo.stretch = 0;
  fitting.segments = std::move(before);
}

void find_errors(const Fitting& fitting, double delay_deviation, Fit& fit) {
  const Period& period = fitting.period();
  const Summit& summit = fitting.summits.front();
  const double lead = -fitting.echo.track.sending_time(period);
  double deviation = std::sqrt(summit.frequency_variance +
                               4 * lead * (summit.covariance + lead * summit.chirp_variance));
  if (!fitting.motions.resolves_repeats) {
    // Two frequencies that are drawn at random lie so much of the span apart.
    const double anywhere = 0.43 * (fitting.motions.possible.high - fitting.motions.possible.low);
    deviation = fitting.fluctuation.is_incoherent ? anywhere : std::min(deviation, anywhere);
  }
  const double coupling = fitting.motions.resolves_repeats ? 0 : period.waveform->coupling;
  const double walked = (coupling - fitting.echo.track.walk * lead) * deviation;
  std::vector<Belief> frequencies;
  std::vector<Belief> delays;
  for (const auto& [frequency, delay, spread] : fitting.alternatives) {
    frequencies.push_back(
        {frequency.at, std::hypot(frequency.deviation, deviation), frequency.weight});
    delays.push_back({delay, std::hypot(spread, delay_deviation, walked), frequency.weight});
  }
  fit.frequency_error = one_sigma(frequencies, 0);
  fit.delay_error = one_sigma(delays, 0);
  fit.chirp_error = std::sqrt(summit.chirp_variance);
}

/// Fits the frequency within the pulses, and then again what that may have moved.
void settle_repeat(Fitting& fitting, std::optional<LagSums>& sums) {
  const double length = real(fitting.period().length);
  for (int round = 0; round < 3; ++round) {
    const double before = fitting.echo.track.frequency;
    const Index response = fitting.echo.response;
    find_repeat(fitting, *sums);
    const double cycles = std::abs(fitting.echo.track.frequency - before) * length;
    if (cycles == 0) return;
    sums.emplace(fitting.residual, fitting.echo.track, detail_for(fitting));
    find_delay(fitting, *sums);
    if (cycles < 0.25 && fitting.echo.response == response) return;
  }
}

/// A chirp's walk tells its repeats apart, so it would mislead where a tracker has taken it out.
void settle_repeat_and_walk(Fitting& fitting, std::optional<LagSums>& sums) {
  const Period& period = fitting.period();
  if (period.waveform->coupling == 0 || period.pulses() == 1) return settle_repeat(fitting, sums);
  const auto settle = [&sums](Fitting& one, double walk) {
    one.echo.track = retimed(one.echo.track, walk, 0);
    sums.emplace(one.residual, one.echo.track, detail_for(one));
    settle_repeat(one, sums);
    return one.power_of(*sums, one.echo.track, one.echo.response) / one.doubt();
  };
  Fitting standing = fitting;
  const double merit = settle(standing, 0);
  if (settle(fitting, period.recording.delay_per_turn) + fitting.clear_gain() > merit) return;
  fitting.echo = standing.echo;
  fitting.alternatives = standing.alternatives;
  sums.emplace(fitting.residual, fitting.echo.track, detail_for(fitting));
}

}  // namespace

std::optional<Fit> fit_echo(Residual& residual, const Motions& motions, Echo start,
                            const Outlook& outlook) {
  const Period& period = residual.period;
  const Index first_response = start.response;
  start.correction.clear();
  start.stretch = 0;
  Fitting fitting{residual,         motions,
                  std::move(start), outlook.matched > 0 ? outlook.matched : outlook.noise,
                  outlook.misfit,   outlook.at_edges};
  const Track& track = fitting.echo.track;
  if (outlook.reach > 0 && motions.resolves_repeats) find_alias(fitting);
  if (outlook.reach > 0) find_whole_delay(fitting, outlook.reach);
  find_motion(fitting, motions.resolves_repeats);
  std::optional<LagSums> sums(std::in_place, residual, track, detail_for(fitting));
  find_delay(fitting, *sums);

  Fit fit;
  const auto find_powers = [&] {
    fit.power = fitting.power_of(*sums, track, fitting.echo.response);
    fit.plain_power = fitting.power_of(*sums, track, kPlainResponse);
  };
  find_powers();
  // The best frequency within the pulses may add a little yet.
  if (!(fit.plain_power > 0) || (outlook.is_enough && !outlook.is_enough(1.2 * fit.plain_power)))
    return std::nullopt;
  // Noise that has passed the same filter is as much stronger behind the response as the echo is.
  if (outlook.matched == 0 || fitting.echo.response != first_response)
    fitting.noise = outlook.noise * std::max(1.0, fit.power / fit.plain_power);
  if (motions.resolves_repeats) settle_repeat_and_walk(fitting, sums);
  const bool is_strong = fit.power > kStrong * fitting.noise;
  if (is_strong || !period.lateness.empty()) find_timing(fitting, *sums);
  find_powers();

  const Track timed = track;
  const bool has_phases =
      period.pulses() > 1 && (!fitting.fluctuation.is_incoherent || period.is_tapered());
  if (has_phases && (is_strong || motions.resolves_repeats)) {
    find_motion(fitting, false);
  } else if (!has_phases) {
    cut_segments(fitting);
  }
  if (fit.power > 3 * kStrong * fitting.noise) correct_response(fitting, outlook, fit);
  find_stretch(fitting, fit.power);
  const Track moved = std::exchange(fitting.echo.track, timed);
  const double deviation = delay_deviation(fitting, *sums, std::max(fitting.noise, fit.misfit));
  fitting.echo.track = moved;
  find_errors(fitting, deviation, fit);
  if (const double within = phase_scatter(fitting.segments.by_place(), 3, fitting.noise);
      within > 3 * fitting.noise) {
    fit.misfit = std::max(fit.misfit, within);
  }

  const Fluctuation& fluctuation = fitting.fluctuation;
  const bool spares_line = fluctuation.has_line && !outlook.absorbs_all;
  fit.spares_neighbour = fit.spares_neighbour || spares_line;
  fit.fades = fluctuation.level > 3 * fitting.noise && !fluctuation.has_line;
  fit.noise = fitting.noise;
  fit.echo = std::move(fitting.echo);
  fit.echo.amplitudes = amplitudes_of(period, fit.echo.track, fitting.segments.by_pulse(),
                                      fluctuation.is_significant && !spares_line);
  return fit;
}

Fit fit_amplitudes(Residual& residual, const Track& track) {
  const Period& period = residual.period;
  Fit fit{.echo = {.track = track}};
  const Segments raw(residual, fit.echo, 1);
  fit.power = fit.plain_power = power(raw.tapered(period, track).total());
  fit.echo.amplitudes = amplitudes_of(period, track, raw, period.length >= kShortestFading);
  return fit;
}

}  // namespace gpuproc::detect
