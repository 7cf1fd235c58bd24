#include "ops/pulsed/pulse_doppler/map_grid.hpp"

#include "core/stretches.hpp"
#include "ops/pulsed/detection/detector.hpp"
#include "ops/pulsed/detection/taper.hpp"
#include "ops/pulsed/pulse_doppler/cell_follower.hpp"
#include "ops/pulsed/pulse_doppler/map_candidates.hpp"
#include "ops/pulsed/pulse_doppler/residual_map.hpp"

namespace gpuproc::detect {
namespace {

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
        fresh_(cells),
        candidates_(*this, maps, std::move(cells)) {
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
    return candidates_.among(std::exchange(fresh_, {}));
  }

  Noise noise_at(const Fit& fit) override {
    const Track& track = fit.echo.track;
    const Index own =
        std::min(gates_at(period, {std::llround(track.delay), kHuge}).begin, gate_count() - 1);
    const Range training =
        intersect({0, gate_count()}, {own - window_.reach_gates, own + window_.reach_gates + 1});
    // A small shadow is tested at the same time, which saves making it again.
    const Range shadow = gates_at(period, shadow_of(track, 2 * fit.power / fit.noise));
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
    const Range near = gates_at(period, lobes);
    const Index first = std::clamp<Index>(near.begin - options_.halo(), 0, gate_count() - 1);
    const Index last = std::clamp<Index>(near.end + options_.halo(), 1, gate_count()) - 1;
    return {delays_[first], delays_[last] + 1};
  }

  void forget(Range delays, double /*noise*/) override {
    stale_ = joined(std::move(stale_), {gates_at(period, delays)});
  }

 private:
  [[nodiscard]] Index gate_count() const { return length_of(delays_); }

  [[nodiscard]] ResidualMap make(Range tested, Range kept) {
    return {residual, options_, maps_.cfar, tested, kept};
  }

  [[nodiscard]] bool is_current(const ResidualMap& map) const {
    const Range read = intersect(
        {0, gate_count()}, {map.gates.begin - options_.halo(), map.gates.end + options_.halo()});
    return !residual.has_changed(map.version,
                                 {delays_[read.begin], delays_[read.end - 1] + period.length});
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
      const PulseWeights weights(period, maps_.track_at(period, 0, line));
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
  std::vector<DetectedCell> fresh_;
  MapCandidates candidates_;
  Stretches stale_;  // These gates must be searched again.
  std::vector<ResidualMap> made_;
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
        detector_(recording_, share, periods_beginning_in(share.rows, *options.coherent).size(),
                  kKiB) {}

 protected:
  void take(std::vector<FoundInPeriod> periods) override {
    for (FoundInPeriod& found : periods) {
      if (found.cells.empty()) {
        detector_.dismiss(found.period);
        continue;
      }
      const Index period = found.period;
      detector_.add(period, [this, own = std::move(found)] {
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
