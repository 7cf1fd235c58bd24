#include "ops/pulsed/pulse_doppler/map_candidates.hpp"

#include "ops/pulsed/detection/profile.hpp"
#include "ops/pulsed/detection/taper.hpp"

namespace gpuproc::detect {

Range gates_at(const Period& period, Range delays) {
  const std::vector<Index>& all = period.train.gates.delays;
  return {std::ranges::lower_bound(all, delays.begin) - all.begin(),
          std::ranges::lower_bound(all, delays.end) - all.begin()};
}

MapCandidates::MapCandidates(Grid& grid, const Maps& maps, std::vector<DetectedCell> first_cells)
    : grid_(grid),
      period_(grid.period),
      maps_(maps),
      options_(maps.options),
      window_(options_.cfar_window()),
      delays_(period_.train.gates.delays),
      first_cells_(std::move(first_cells)),
      interpolators_(period_, options_) {}

Index MapCandidates::lines_between(const DetectedCell& one, const DetectedCell& other) const {
  const Index apart = std::abs(other.line - one.line);
  return std::min(apart, *options_.nfft - apart);
}

bool MapCandidates::has_company(const DetectedCell& cell) const {
  const Index reach = ridge_reach(*period_.waveform);
  const Range gates =
      gates_at(period_, {delays_[cell.gate] - reach, delays_[cell.gate] + reach + 1});
  const Index lines = *options_.nfft;
  const auto is_near = [&](const DetectedCell& other) {
    return lines_between(cell, other) * period_.scheduled.size() <= 3 * lines;
  };
  const auto place = [&](Index gate) {
    return std::ranges::lower_bound(first_cells_, gate, {}, &DetectedCell::gate);
  };
  const double by_chance =
      options_.pfa * real(gates.size()) * 7 * real(lines) / real(period_.scheduled.size());
  return std::count_if(place(gates.begin), place(gates.end), is_near) >
         2 + std::llround(by_chance + 3 * std::sqrt(by_chance));
}

bool MapCandidates::is_weak(const DetectedCell& cell) const {
  constexpr Index kFewestPulses = 8;
  return cell.snr < Surroundings::kWeakest && cell.beside.has_gates() &&
         period_.pulses() >= kFewestPulses && period_.train.channel_count() == 1;
}

bool MapCandidates::is_matched(const DetectedCell& cell) const {
  const Track track = maps_.track_at(period_, cell.gate, cell.line);
  const double turns_in_code = std::abs(track.frequency) * real(period_.length);
  const double walk = std::abs(track.rate_at(0)) * period_.span() / period_.waveform->resolution;
  constexpr double kLongestWalk = 1.5;
  return (turns_in_code < Mismatch::kMostTurns || period_.waveform->coupling != 0) &&
         walk < kLongestWalk;
}

const MapSidelobes& MapCandidates::sidelobes() {
  if (sidelobes_) return *sidelobes_;
  return sidelobes_.emplace(period_, Surroundings::reach(window_).rows + 1,
                            std::max<Index>(period_.train.windows->step(), 1));
}

std::shared_ptr<const LoneTargets::Lines> MapCandidates::lone_lines() const {
  const auto own = [this] { return std::make_shared<LoneTargets::Lines>(period_, options_); };
  if (period_.pulses() < *options_.coherent) return own();
  std::call_once(maps_.has_lone_lines, [&] { maps_.lone_lines = own(); });
  return maps_.lone_lines;
}

std::optional<LoneTargets::Place> MapCandidates::place_if_lone(const DetectedCell& cell) {
  if (cell.own_lines.empty() || !is_matched(cell) || !LoneTargets::suit(period_, options_))
    return std::nullopt;
  const double unseen = std::max(sidelobes().far, sidelobes().on_other_lines);
  if (unseen * cell.power > MapSidelobes::kHarmless * cell.surroundings.noise) return std::nullopt;
  const double rate = maps_.track_at(period_, cell.gate, cell.line).rate_at(0);
  if (!period_.train.has_one_code || period_.pulses() < *options_.coherent) {
    if (!own_lone_targets_) own_lone_targets_.emplace(period_, options_, lone_lines());
    return own_lone_targets_->place_of(cell, grid_.threshold, rate);
  }
  std::call_once(maps_.has_lone_targets,
                 [&] { maps_.lone_targets.emplace(period_, options_, lone_lines()); });
  return maps_.lone_targets.value().place_of(cell, grid_.threshold, rate);
}

LoneTargets::Place MapCandidates::place_of_weak(const DetectedCell& cell) {
  const Index delay = delays_[cell.gate];
  const Interpolator& along_gates =
      interpolators_.along_gates(delay - delays_[cell.gate - 1], delays_[cell.gate + 1] - delay);
  return {along_gates.place_of(cell.snr, cell.beside.shares(0)),
          interpolators_.along_lines().place_of(cell.snr, cell.beside.shares(1))};
}

Fit MapCandidates::fit_at(const LoneTargets::Place& place, const DetectedCell& cell, double power) {
  const auto& [gate, line, walks] = place;
  Fit fit{.echo = {maps_.track_at(period_, cell.gate, cell.line)}};
  Track& track = fit.echo.track;
  if (!walks) track.walk = 0;
  const double span = 2 * grid_.motions.possible.high;
  track.frequency = std::remainder(track.frequency + line.offset * maps_.line_spacing, span);
  const Mismatch mismatch = interpolators_.mismatch_at(track.frequency);
  track.delay += gate.offset - mismatch.shift;
  // Most weak cells are noise, which has lost nothing.
  const double kept = cell.snr < Surroundings::kWeakest ? 1 : mismatch.gain;
  fit.power = fit.plain_power = power / (gate.gain * line.gain * kept);
  const double coupling = period_.waveform->coupling;
  fit.frequency_error = line.error * std::abs(maps_.line_spacing);
  fit.delay_error = std::hypot(
      gate.error, (coupling + track.walk * track.sending_time(period_)) * fit.frequency_error);
  return fit;
}

std::vector<Candidate> MapCandidates::among(const std::vector<DetectedCell>& cells) {
  enum class Role : char { plain, rival, sidelobe };
  const Index reach = Surroundings::reach(window_).rows;
  const auto first_at = [&](Index gate) {
    return std::ranges::lower_bound(cells, gate, {}, &DetectedCell::gate) - cells.begin();
  };
  std::vector<std::optional<LoneTargets::Place>> places(cells.size());
  std::vector<Role> roles(cells.size());
  for (Index i = 0; i < length_of(cells); ++i) {
    const DetectedCell& cell = cells[i];
    const Range near{first_at(cell.gate - reach), first_at(cell.gate + reach + 1)};
    // A crowd of weak cells is the noise of a high --pfa.
    constexpr Index kCrowd = 5;
    if (cell.snr < Surroundings::kWeakest && near.size() >= kCrowd) continue;
    places[i] = place_if_lone(cell);
    for (Index other = near.begin; other < near.end; ++other) {
      if (lines_between(cell, cells[other]) > window_.guard_lines) {
        if (are_rivals(cell, cells[other])) roles[i] = roles[other] = Role::rival;
      } else if (places[i] && other != i) {
        roles[other] = Role::sidelobe;  // A lone target's own lines hold nothing else.
      }
    }
  }
  std::vector<Candidate> candidates;
  for (Index i = 0; i < length_of(cells); ++i) {
    if (roles[i] != Role::sidelobe) candidates.push_back(candidate_of(cells[i], places[i]));
    if (roles[i] == Role::rival) fit_at_once(candidates.back());
  }
  return candidates;
}

bool MapCandidates::are_rivals(const DetectedCell& one, const DetectedCell& other) {
  constexpr double kLoss = 4;  // A target may seem so much weaker for lying between the cells.
  const auto [less, more] = std::minmax(one.power, other.power);
  return period_.train.channel_count() == 1 && kLoss * less > more &&
         kLoss * sidelobes().on_other_lines > 1;
}

void MapCandidates::fit_at_once(Candidate& candidate) {
  const Outlook outlook{.noise = candidate.noise.value().power, .reach = candidate.reach};
  const std::optional<Fit> fit =
      fit_echo(grid_.residual, grid_.motions, {candidate.track}, outlook);
  if (!fit) return;
  candidate.power = fit->plain_power;
  candidate.has_sidelobes = true;
  candidate.interpolated.reset();
}

Candidate MapCandidates::candidate_of(const DetectedCell& cell,
                                      std::optional<LoneTargets::Place> place) {
  const Track track = maps_.track_at(period_, cell.gate, cell.line);
  // The beam that points at the cell has the power of all channels.
  const double channels = real(period_.train.channel_count());
  const double power = channels * cell.power / PulseWeights(period_, track).map_gain;
  const Index before = delays_[cell.gate] - delays_[std::max<Index>(cell.gate - 1, 0)];
  const Index after = delays_[std::min(cell.gate + 1, length_of(delays_) - 1)] - delays_[cell.gate];
  // A target's own sidelobes lift its training cells by about this share of its power.
  const Index first_trained =
      (window_.guard_gates + 1) * std::max<Index>(std::min(before, after), 1);
  const double lines = 1.5 * real(*options_.nfft) / real(period_.scheduled.size());
  const double spill = period_.waveform->sidelobe_beyond(first_trained) *
                       std::min(1.0, lines / (2 * window_.reach_lines + 1));
  constexpr double kFaintest = 100;
  const double snr = place ? cell.power / cell.surroundings.noise : channels * cell.snr;
  const auto has_ghosts = [&] {
    return snr >= Surroundings::kWeakest &&
           snr * sidelobes().on_other_lines > MapSidelobes::kHarmless;
  };
  const bool has_sidelobes = !place && (snr > kFaintest || snr * spill > 0.3 || has_ghosts());
  if (is_weak(cell) && !has_sidelobes) place = place_of_weak(cell);
  return {.track = track,
          .delay = delays_[cell.gate],
          .power = power,
          .reach = real(std::clamp<Index>(std::max(before, after), 1, period_.length)),
          .noise = Noise{power / snr},
          .has_sidelobes = has_sidelobes,
          .may_be_on_ridge = has_company(cell),
          .interpolated = place ? std::optional(fit_at(*place, cell, power)) : std::nullopt};
}

}  // namespace gpuproc::detect
