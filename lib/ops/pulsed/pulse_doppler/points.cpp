#include "ops/pulsed/pulse_doppler/points.hpp"

#include <numbers>

#include "ops/pulsed/detection/profile.hpp"
#include "ops/pulsed/detection/scales.hpp"
#include "ops/pulsed/pulse_doppler/cell_follower.hpp"
#include "ops/pulsed/pulse_doppler/sweep_tables.hpp"
#include "ops/pulsed/pulse_doppler/tone.hpp"
#include "ops/statistics.hpp"

namespace gpuproc::detect {
namespace {

/// In independent cells: the lengths over which a ridge is looked for, and the gap before those.
constexpr std::array kPointRidges{12.0, 36.0};
constexpr double kPointRidgeGap = 2;

/// A cell that passed the CFAR, with what lies around it.
struct Point {
  const DetectedCell& cell;
  double noise;  ///< The mean of the channels'.
  bool is_on_ridge = false;
};

/// The map of one period's length.
struct LineWindow {
  LineWindow(Index pulses, const PulseDopplerOptions& options)
      : weights(pulse_weights(std::vector<char>(pulses, 1), options)),
        tone(std::span(weights).first(std::max<Index>(1, pulses - options.taps() + 1)),
             *options.nfft, 1),
        middle(real(pulses - 1) / 2) {}

  std::vector<float> weights;
  Tone tone;
  double middle;  ///< In pulses.
};

class PointFollower final : public CellFollower {
 public:
  PointFollower(const PulseTrain& train, const PulseDopplerOptions& options, const Cfar& cfar,
                const Receivers* receivers, const Share& share, DetectionTable& table)
      : CellFollower(*cfar.found, table),
        train_(train),
        sweep_(train.sweep.value()),
        options_(options),
        receivers_(receivers),
        pool_(share.device.pool()),
        tables_(train, options),
        spacing_(std::llround(usual_gate_spacing(train.gates))),
        bin_(real(sweep_.nfft) / real(train.code_length)),
        width_(std::max(
            1.0, noise_width_of(tables_.window, train.code_length, sweep_.nfft) / real(spacing_))),
        looks_(options.independent_channels.value_or(1)),
        median_(gamma_quantile(looks_, 0.5)),
        passed_by_noise_(gamma_quantile(looks_, 1 - std::max(options.pfa, 1e-15))),
        gates_(tables_.window, sweep_.nfft, spacing_),
        whole_(*options.coherent, options),
        last_((train.pulse_count - 1) % *options.coherent + 1, options) {}

 protected:
  void take(std::vector<FoundInPeriod> periods) override {
    std::vector<std::vector<Detection>> found(periods.size());
    pool_.for_each(length_of(periods), [&](Index i) { found[i] = rows_of(periods[i].cells); });
    for (std::vector<Detection>& some : found) std::ranges::move(some, std::back_inserter(rows_));
  }

  std::vector<Detection> detections() override { return std::move(rows_); }

 private:
  [[nodiscard]] const LineWindow& lines_of(Index period) const {
    return (period + 1) * *options_.coherent > train_.pulse_count ? last_ : whole_;
  }
  [[nodiscard]] Index bin_of(const DetectedCell& cell) const {
    return train_.gates.delays[cell.gate];
  }
  /// In bins of a sweep without padding; the farthest gates of complex sweeps wrap around.
  [[nodiscard]] double from_zero(const DetectedCell& cell) const {
    return real(std::min(bin_of(cell), sweep_.nfft - bin_of(cell))) / bin_;
  }

  [[nodiscard]] std::vector<Detection> rows_of(std::vector<DetectedCell>& cells) const {
    // A weaker reflector's sidelobes are lost in the noise, and a sweep's mean hides what is
    // nearer.
    constexpr double kStrong = 30;
    constexpr double kNearest = 1.5;
    std::ranges::stable_sort(cells, std::greater(), &DetectedCell::power);
    std::vector<const DetectedCell*> strong;
    std::vector<Detection> rows;
    for (const DetectedCell& cell : cells) {
      const Point point = point_of(cell);
      if (is_sidelobe(point, strong)) continue;
      if (cell.power > kStrong * point.noise) strong.push_back(&cell);
      if (!point.is_on_ridge && from_zero(cell) >= kNearest) rows.push_back(row_of(point));
    }
    return rows;
  }

  /// An extended reflector is a ridge along the gates, and phase noise is one along the lines.
  [[nodiscard]] Point point_of(const DetectedCell& cell) const {
    constexpr Index kFewestLines = 16;
    constexpr double kLiftsItsNoise = 100;
    const double threshold = -std::log(options_.pfa);
    Point point{cell, cell.power / cell.snr};
    double around = point.noise;
    if (length_of(cell.along_lines) >= kFewestLines && *options_.coherent >= kFewestLines) {
      std::vector<float> lines = cell.along_lines;
      around = median_of(lines) / median_;
      point.is_on_ridge = around > 2 * point.noise && cell.power < 1.5 * threshold * around;
      if (around > 2 * point.noise || around < point.noise / 1.6 || cell.snr > kLiftsItsNoise)
        point.noise = around;
    }
    // Single precision holds nothing that is 130 dB below the echo.
    point.noise = std::fmax(point.noise, 1e-13 * cell.power);
    // The strongest cell of an extended reflector stands for all of it.
    if (cell.power > kLiftsItsNoise * around && cell.power >= std::ranges::max(cell.along_gates))
      return point;
    const Index own = cell.gate - cell.near_gates.begin;
    const Index gap = std::llround(kPointRidgeGap * width_) + 1;
    for (const double length : kPointRidges) {
      const Index end = gap + std::llround(length * width_);
      for (const Range side : {Range{1 - end, 1 - gap}, Range{gap, end}}) {
        const Range some = intersect({0, cell.near_gates.size()}, shifted(side, own));
        if (some.empty()) continue;
        const auto first = cell.along_gates.begin() + some.begin;
        const Ridge ridge = ridge_in({first, first + some.size()}, real(some.size()) / width_,
                                     around * median_ / std::numbers::ln2, threshold);
        point.is_on_ridge = point.is_on_ridge || cell.power < ridge.needed;
      }
    }
    return point;
  }

  [[nodiscard]] bool is_sidelobe(const Point& point,
                                 const std::vector<const DetectedCell*>& strong) const {
    const DetectedCell& cell = point.cell;
    const Tone& lines = lines_of(cell.period).tone;
    double leak = 0;
    for (const DetectedCell* other : strong) {
      // A reflector has a share in the sweep's mean, whose removal leaves a peak at gate 0.
      const double by_mean = gates_.sidelobe(bin_of(cell)) / std::max(1.0, from_zero(*other));
      const double share = (gates_.sidelobe(bin_of(cell) - bin_of(*other)) + by_mean) *
                           lines.sidelobe(cell.line - other->line);
      leak += other->power * share * share;
    }
    // The strongest cell may have half of its reflector's power.
    leak *= 2;
    const double noise = std::min<double>(point.noise, cell.power / cell.snr);
    return leak > 0.1 * noise && cell.power < 1.5 * leak + 4 * std::sqrt(leak * noise / looks_) +
                                                  passed_by_noise_ * noise;
  }

  [[nodiscard]] Tone::Place place_in_range(const DetectedCell& cell, double snr) const {
    const std::vector<Index>& bins = train_.gates.delays;
    const Index gate = cell.gate;
    if (gate == 0 || gate + 1 == length_of(bins) || bins[gate] - bins[gate - 1] != spacing_ ||
        bins[gate + 1] - bins[gate] != spacing_) {
      return {.error = 0.35 * std::min(real(spacing_), 2 * bin_)};
    }
    std::array<Complex128, 2> ratios{};
    for (const Index side : {0, 1}) {
      const Complex64 ratio = cell.values[train_.channel_count() + side] * tables_.turns[gate] *
                              conj(tables_.turns[gate + 2 * side - 1]);
      ratios[side] = widened(sweep_.rate > 0 ? ratio : conj(ratio));
    }
    return gates_.place_of(ratios, snr);
  }

  /// The values as the receivers had them, without what a target turns between the transmitters.
  [[nodiscard]] std::vector<Complex128> values_of(const DetectedCell& cell,
                                                  double turns_a_row) const {
    const Index group = train_.echo.size(EchoAxis::channel) / sweep_.transmitters;
    std::vector<Complex128> values;
    for (Index channel = 0; channel < train_.channel_count(); ++channel) {
      const Index transmitter = train_.channels[channel].terms.front().stored / group;
      const Complex128 value = widened(cell.values[channel]) *
                               turned(-turns_a_row * real(transmitter) / real(sweep_.transmitters));
      values.push_back(options_.flip_doppler ? conj(value) : value);
    }
    return values;
  }

  [[nodiscard]] Detection row_of(const Point& point) const {
    const DetectedCell& cell = point.cell;
    const Index channels = train_.channel_count();
    const LineWindow& window = lines_of(cell.period);
    const double beam_noise =
        point.noise *
        (receivers_ != nullptr ? receivers_->noise.power_in(unit_beam(values_of(cell, 0))) : 1);
    // A beam that follows the values gathers the noise of all channels.
    const double snr =
        std::max<double>(real(channels) * cell.power - real(channels - 1) * point.noise,
                         cell.power) /
        beam_noise;
    const Tone::Place gate = place_in_range(cell, snr);
    const Tone::Place line = window.tone.place_of(
        {widened(cell.values[channels + 2]), widened(cell.values[channels + 3])}, snr);

    const double rate = train_.sample_rate.value();
    const double row_seconds = options_.interval / rate;
    const Index from_middle = cell.line - *options_.nfft / 2;
    const double turns_a_row =
        std::remainder((real(from_middle) + line.offset) / real(*options_.nfft), 1.0);
    const double hertz = turns_a_row / row_seconds;
    // The Doppler shift adds to the beat's frequency.
    const double delay =
        sweep_.delay_at(real(bin_of(cell)) + gate.offset, rate) - hertz / sweep_.rate;
    const double per_hertz =
        train_.range_per_second() / (train_.carrier.value() - sweep_.rate * delay);
    const double since_start =
        (window.middle + (1 - 1 / real(sweep_.transmitters)) / 2) * row_seconds;
    const double hertz_error =
        *options_.coherent > 1 ? line.error / real(*options_.nfft) / row_seconds : 0;

    Detection row{};
    row[kPeriod] = real(cell.period);
    row[kTime] = train_.exact_time(cell.period * *options_.coherent) / rate;
    row[kFrequency] = options_.frequency_of(cell.line, train_);
    row[kVelocity] = hertz * per_hertz + 0.0;
    row[kVelocityError] = *options_.coherent > 1 ? hertz_error * std::abs(per_hertz) : NAN;
    row[kRange] =
        delay * train_.range_per_second() + train_.range_offset - row[kVelocity] * since_start;
    row[kRangeError] = std::hypot(
        sweep_.delay_at(gate.error, rate) * train_.range_per_second(),
        hertz_error * (train_.range_per_second() / sweep_.rate + per_hertz * since_start));
    row[kGate] = real(cell.gate);
    row[kSnr] = snr / (gate.gain * line.gain);
    if (receivers_ != nullptr) receivers_->describe(values_of(cell, turns_a_row), point.noise, row);
    return row;
  }

  const PulseTrain& train_;
  const Sweep& sweep_;
  const PulseDopplerOptions& options_;
  const Receivers* receivers_;
  ThreadPool& pool_;
  SweepTables tables_;
  Index spacing_;  // The bins from gate to gate,
  double bin_;     // and those of one without padding.
  double width_;   // The gates of an independent cell.
  double looks_;  // The independent channels, whose noise has this median and passes this at --pfa.
  double median_;
  double passed_by_noise_;
  Tone gates_;
  LineWindow whole_;
  LineWindow last_;
  std::vector<Detection> rows_;
};

}  // namespace

Index ridge_gates(const PulseTrain& train) {
  // No window makes an independent cell wider than this many bins of a sweep.
  constexpr double kWidest = 1.8;
  if (!train.sweep) return 0;
  const double bins = (kPointRidgeGap + kPointRidges.back()) * kWidest * real(train.sweep->nfft) /
                      real(train.code_length);
  return std::min<Index>(std::llround(bins) + 1, kLongestProfile);
}

std::unique_ptr<Follower> detect_points(const PulseTrain& train, const PulseDopplerOptions& options,
                                        const Cfar& cfar, const Receivers* receivers,
                                        const Share& share, DetectionTable& table) {
  return std::make_unique<PointFollower>(train, options, cfar, receivers, share, table);
}

}  // namespace gpuproc::detect
