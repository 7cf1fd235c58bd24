#include "ops/pulsed/pulse_doppler/map_grid.hpp"

#include "core/stretches.hpp"
#include "ops/pulsed/detection/detector.hpp"
#include "ops/pulsed/detection/profile.hpp"
#include "ops/pulsed/detection/taper.hpp"
#include "ops/pulsed/pulse_doppler/cell_follower.hpp"
#include "ops/pulsed/pulse_doppler/lone_targets.hpp"
#include "ops/pulsed/pulse_doppler/residual_map.hpp"

namespace gpuproc::detect {
namespace {

/// What the periods of one job share.
struct Maps {
  /// In turns a sample, as the receiver saw it.
  [[nodiscard]] double frequency_of(Index line) const {
    return real(line - *options.nfft / 2) * line_spacing;
  }
  [[nodiscard]] Index line_of(double frequency) const {
    const Index lines = *options.nfft;
    return ((std::llround(frequency / line_spacing) + lines / 2) % lines + lines) % lines;
  }

  const PulseDopplerOptions& options;
  const Cfar& cfar;
  double line_spacing;  ///< Negative if the map is mirrored.
  // These are made when a period first needs them.
  mutable std::once_flag has_lone_targets;
  mutable std::optional<LoneTargets> lone_targets;
};

/// The cells of one period's map that pass the CFAR.
class MapGrid final : public Grid {
 public:
  MapGrid(const Recording& recording, const Maps& maps, Index number, Index valid_pulses,
          std::span<const double> energies, std::vector<DetectedCell> cells)
      : Grid(recording, number, valid_pulses, energies),
        maps_(maps),
        options_(maps.options),
        window_(options_.cfar_window()),
        delays_(period.train.gates.delays),
        first_cells_(std::move(cells)),
        fresh_(first_cells_),
        interpolators_(period, options_) {
    std::vector<char> valid(period.scheduled.size());
    for (const Index pulse : period.numbers) valid[pulse - period.scheduled.begin] = 1;
    period.taper = {pulse_weights(valid, options_), options_.taps(), options_.mti == Mti::mean};
    const double span = std::abs(maps.line_spacing) * real(*options_.nfft);
    motions.possible = {-span / 2, span / 2};
    threshold = -std::log(options_.pfa);
  }

  std::vector<Candidate> take_candidates() override {
    for (const Range gates : std::exchange(stale_, {})) {
      const auto kept = std::ranges::find_if(made_, [&](const ResidualMap& map) {
        return contains(map.gates, gates) && is_current(map);
      });
      for (const DetectedCell& cell : kept != made_.end() ? kept->cells : make(gates, {}).cells) {
        if (cell.gate >= gates.begin && cell.gate < gates.end) fresh_.push_back(cell);
      }
    }
    made_.clear();
    std::vector<Candidate> candidates;
    for (const DetectedCell& cell : std::exchange(fresh_, {}))
      candidates.push_back(candidate_of(cell));
    return candidates;
  }

  Noise noise_at(const Fit& fit) override {
    const Track& track = fit.echo.track;
    const Index own =
        std::min(gates_at({std::llround(track.delay), kHuge}).begin, gate_count() - 1);
    const Range training =
        intersect({0, gate_count()}, {own - window_.reach_gates, own + window_.reach_gates + 1});
    // A small shadow is tested at the same time, which saves making it again.
    const Range shadow = gates_at(shadow_of(track, 2 * fit.power / fit.noise));
    const bool is_small = !shadow.empty() && shadow.size() < 8 * training.size();
    const Range tested = is_small ? hull_of(joined({shadow}, {training})) : training;
    ResidualMap& map = made_.emplace_back(make(tested, training));
    Noise local = training_noise(std::exchange(map.powers, {}), own - training.begin, fit);
    local.power *= residual.beam_noise();
    // All the lines give a far better mean, unless they hold clutter.
    constexpr double kStrong = 1000;
    if (fit.power < kStrong * local.power) return local;
    const Noise broad = measure_noise(residual, fit.echo);
    return broad.power > 2 * local.power ? local : broad;
  }

  /// The CFAR has tested it already, so a fit need only confirm that something is there.
  [[nodiscard]] bool detects(const Candidate& /*candidate*/, double power,
                             const Noise& noise) const override {
    return power > threshold / 3 * noise.power;
  }

  [[nodiscard]] Range shadow_of(const Track& track, double snr) const override {
    const Range lobes = track.delays(period, period.waveform->reach_of_sidelobes(0.5 / snr) + 1);
    const Range near = gates_at(lobes);
    const Index first = std::clamp<Index>(near.begin - options_.halo(), 0, gate_count() - 1);
    const Index last = std::clamp<Index>(near.end + options_.halo(), 1, gate_count()) - 1;
    return {delays_[first], delays_[last] + 1};
  }

  void forget(Range delays, double /*noise*/) override {
    stale_ = joined(std::move(stale_), {gates_at(delays)});
  }

 private:
  static constexpr Index kFewestPulses = 8;

  [[nodiscard]] Index gate_count() const { return length_of(delays_); }

  [[nodiscard]] Range gates_at(Range delays) const {
    return {std::ranges::lower_bound(delays_, delays.begin) - delays_.begin(),
            std::ranges::lower_bound(delays_, delays.end) - delays_.begin()};
  }

  [[nodiscard]] ResidualMap make(Range tested, Range kept) {
    return {residual, options_, maps_.cfar, tested, kept};
  }

  [[nodiscard]] bool is_current(const ResidualMap& map) const {
    const Range read = intersect(
        {0, gate_count()}, {map.gates.begin - options_.halo(), map.gates.end + options_.halo()});
    return !residual.has_changed(map.version,
                                 {delays_[read.begin], delays_[read.end - 1] + period.length});
  }

  [[nodiscard]] Track track_at(Index gate, Index line) const {
    return {real(delays_[gate]), maps_.frequency_of(line), 0, period.recording.delay_per_turn};
  }

  /// True if the row pass found more cells near the same line than noise gives, as along a ridge.
  [[nodiscard]] bool has_company(const DetectedCell& cell) const {
    const Index reach = ridge_reach(*period.waveform);
    const Range gates = gates_at({delays_[cell.gate] - reach, delays_[cell.gate] + reach + 1});
    const Index lines = *options_.nfft;
    const auto is_near = [&](const DetectedCell& other) {
      const Index apart = std::abs(other.line - cell.line);
      return std::min(apart, lines - apart) * period.scheduled.size() <= 3 * lines;
    };
    const auto place = [&](Index gate) {
      return std::ranges::lower_bound(first_cells_, gate, {}, &DetectedCell::gate);
    };
    const double by_chance =
        options_.pfa * real(gates.size()) * 7 * real(lines) / real(period.scheduled.size());
    return std::count_if(place(gates.begin), place(gates.end), is_near) >
           2 + std::llround(by_chance + 3 * std::sqrt(by_chance));
  }

  /// Noise gives many such cells, and a fit of the samples would place them little better.
  [[nodiscard]] bool is_weak(const DetectedCell& cell) const {
    return cell.snr < Surroundings::kWeakest && cell.beside.has_gates() &&
           period.pulses() >= kFewestPulses && period.train.channel_count() == 1;
  }

  /// True if the map loses under 0.6 dB of a target in this cell, which a fit would regain.
  [[nodiscard]] bool is_matched(const DetectedCell& cell) const {
    const Track track = track_at(cell.gate, cell.line);
    const double turns_in_code = std::abs(track.frequency) * real(period.length);
    const double walk = std::abs(track.rate_at(0)) * period.span() / period.waveform->resolution;
    // A tracker may have taken a walk out, which only a fit can tell. A passive radar has none.
    const double longest_walk = period.train.is_bistatic ? 1.5 : 0.5;
    return (turns_in_code < 0.2 || period.waveform->coupling != 0) && walk < longest_walk;
  }

  [[nodiscard]] std::optional<LoneTargets::Place> place_if_lone(const DetectedCell& cell) {
    if (cell.own_lines.empty() || !is_matched(cell) || !LoneTargets::suit(period, options_))
      return std::nullopt;
    if (!period.train.has_one_code || period.pulses() < *options_.coherent) {
      if (!own_lone_targets_) own_lone_targets_.emplace(period, options_);
      return own_lone_targets_->place_of(cell, threshold);
    }
    std::call_once(maps_.has_lone_targets, [&] { maps_.lone_targets.emplace(period, options_); });
    return maps_.lone_targets.value().place_of(cell, threshold);
  }

  [[nodiscard]] LoneTargets::Place place_of_weak(const DetectedCell& cell) {
    const Index delay = delays_[cell.gate];
    const Interpolator& along_gates =
        interpolators_.along_gates(delay - delays_[cell.gate - 1], delays_[cell.gate + 1] - delay);
    return {along_gates.place_of(cell.snr, cell.beside.shares(0)),
            interpolators_.along_lines().place_of(cell.snr, cell.beside.shares(1))};
  }

  /// `power` is the cell's, as the energy of a target.
  [[nodiscard]] Fit fit_at(const LoneTargets::Place& place, const DetectedCell& cell,
                           double power) const {
    const auto& [gate, line] = place;
    Fit fit{.echo = {track_at(cell.gate, cell.line)}};
    Track& track = fit.echo.track;
    const double span = 2 * motions.possible.high;
    track.frequency = std::remainder(track.frequency + line.offset * maps_.line_spacing, span);
    // A map is compressed for a target at rest.
    const double coupling = period.waveform->coupling;
    track.delay += gate.offset + coupling * track.frequency;
    fit.power = fit.plain_power = power / (gate.gain * line.gain);
    fit.frequency_error = line.error * std::abs(maps_.line_spacing);
    fit.delay_error = std::hypot(
        gate.error, (coupling + track.walk * track.sending_time(period)) * fit.frequency_error);
    return fit;
  }

  [[nodiscard]] Candidate candidate_of(const DetectedCell& cell) {
    const Track track = track_at(cell.gate, cell.line);
    // The beam that points at the cell has the power of all channels.
    const double channels = real(period.train.channel_count());
    const double power = channels * cell.power / PulseWeights(period, track).map_gain;
    const Index before = delays_[cell.gate] - delays_[std::max<Index>(cell.gate - 1, 0)];
    const Index after = delays_[std::min(cell.gate + 1, gate_count() - 1)] - delays_[cell.gate];
    // A target's own sidelobes lift its training cells by about this share of its power.
    const Index first_trained =
        (window_.guard_gates + 1) * std::max<Index>(std::min(before, after), 1);
    const double lines = 1.5 * real(*options_.nfft) / real(period.scheduled.size());
    const double spill = period.waveform->sidelobe_beyond(first_trained) *
                         std::min(1.0, lines / (2 * window_.reach_lines + 1));
    constexpr double kFaintest = 100;
    std::optional<LoneTargets::Place> place = place_if_lone(cell);
    const double snr = place ? cell.power / cell.surroundings.noise : channels * cell.snr;
    const bool has_sidelobes = !place && (snr > kFaintest || snr * spill > 0.3);
    if (is_weak(cell) && !has_sidelobes) place = place_of_weak(cell);
    return {.track = track,
            .delay = delays_[cell.gate],
            .power = power,
            .reach = real(std::clamp<Index>(std::max(before, after), 1, period.length)),
            .noise = Noise{power / snr},
            .has_sidelobes = has_sidelobes,
            .may_be_on_ridge = has_company(cell),
            .interpolated = place ? std::optional(fit_at(*place, cell, power)) : std::nullopt};
  }

  /// The mean of the training cells in `powers`, of which the gate `own` is the target's. What its
  /// model misses lies on its own lines, so those count only if there are no others.
  [[nodiscard]] Noise training_noise(const std::vector<float>& powers, Index own,
                                     const Fit& fit) const {
    const Index lines = *options_.nfft;
    const Index gates = length_of(powers) / lines;
    const bool has_other_lines = window_.reach_lines > window_.guard_lines;
    const bool lacks_own_noise =
        fit.echo.amplitudes.size() > 1 && gates > 2 * window_.guard_gates + 1;
    const Index middle = maps_.line_of(fit.echo.track.frequency);
    double sum = 0;
    double gains = 0;
    for (Index away = -window_.reach_lines; away <= window_.reach_lines; ++away) {
      if (has_other_lines && std::abs(away) <= window_.guard_lines) continue;
      const Index line = (middle + away + lines) % lines;
      const PulseWeights weights(period, track_at(0, line));
      for (Index gate = 0; gate < gates; ++gate) {
        const bool is_guarded = std::abs(gate - own) <= window_.guard_gates;
        const float power = powers[gate * lines + line];
        if (std::isnan(power) || (is_guarded && (lacks_own_noise || !has_other_lines))) continue;
        sum += power;
        gains += weights.map_gain * weights.noise_gain;
      }
    }
    return {gains > 0 ? sum / gains * PulseWeights(period, fit.echo.track).noise_gain : 0};
  }

  const Maps& maps_;
  const PulseDopplerOptions& options_;
  CfarWindow window_;
  const std::vector<Index>& delays_;
  std::vector<DetectedCell> first_cells_;
  std::vector<DetectedCell> fresh_;
  Stretches stale_;  // These gates must be searched again.
  std::vector<ResidualMap> made_;
  MapInterpolators interpolators_;
  std::optional<LoneTargets> own_lone_targets_;  // For a period that is unlike the others.
};

class MapFollower final : public CellFollower {
 public:
  MapFollower(const PulseTrain& train, const CleaningOptions& cleaning,
              const PulseDopplerOptions& options, const Cfar& cfar, const Receivers* receivers,
              const Share& share, DetectionTable& table)
      : CellFollower(*cfar.found, table),
        maps_{options, cfar,
              (options.flip_doppler ? -1 : 1) / (options.interval * real(*options.nfft))},
        recording_(train, cleaning,
                   {.period_length = *options.coherent,
                    .mirrored = options.flip_doppler,
                    .receivers = receivers},
                   share.device),
        detector_(recording_, share, periods_beginning_in(share.rows, *options.coherent), kKiB) {}

 protected:
  void take(std::vector<FoundInPeriod> periods) override {
    for (FoundInPeriod& found : periods) {
      if (found.cells.empty()) {
        detector_.add({});
        continue;
      }
      detector_.add([this, own = std::move(found)] {
        return std::make_unique<MapGrid>(recording_, maps_, own.period, own.valid_pulses,
                                         own.energies, own.cells);
      });
    }
  }

  std::vector<Detection> detections() override {
    std::vector<Detection> found = detector_.finish();
    for (Detection& one : found) {
      one[kFrequency] =
          maps_.options.frequency_of(maps_.line_of(one[kFrequency]), recording_.reading.train);
    }
    // The clutter's fit takes a little of a strong moving echo, and leaves that as a motionless
    // one.
    const Range cancelled = recording_.cleaning.clutter.value_or(Range{0, 0});
    std::erase_if(found, [&](const Detection& one) {
      const Index delay = recording_.reading.train.gates.delays[static_cast<Index>(one[kGate])];
      return one[kFrequency] == 0 && delay >= cancelled.begin && delay < cancelled.end;
    });
    return found;
  }

 private:
  Maps maps_;
  Recording recording_;
  Detector detector_;  // Last, since its thread uses the others.
};

}  // namespace
}  // namespace gpuproc::detect

std::unique_ptr<gpuproc::Follower> gpuproc::detect_in_maps(
    const PulseTrain& train, const CleaningOptions& cleaning, const PulseDopplerOptions& options,
    const Cfar& cfar, const detect::Receivers* receivers, const Share& share,
    DetectionTable& table) {
  return std::make_unique<detect::MapFollower>(train, cleaning, options, cfar, receivers, share,
                                               table);
}
