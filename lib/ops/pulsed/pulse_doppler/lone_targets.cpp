#include "ops/pulsed/pulse_doppler/lone_targets.hpp"

#include "ops/pulsed/detection/delay_search.hpp"

namespace gpuproc::detect {
namespace {

/// The nodes must lie closer than the errors of the strongest such target.
constexpr Interpolator::Detail kFine{.nodes_each_side = 48, .doubt = 0.005};

/// The mean correlation of codes with so many samples in all is right to half a percent.
constexpr Index kEnoughSamples = 32 * kKiB;
/// The taps of the outer delays reach beyond the values, and meet zeros there.
constexpr Index kMargin = 2;
constexpr Index kPaddedLags = Surroundings::kLags + 2 * kMargin;

bool amplitudes_suffice(const Period& period, const PulseDopplerOptions& options) {
  return !options.has_narrow_peak &&
         PulseDopplerOptions::kNarrowPeak * real(period.train.windows->step()) <
             period.waveform->resolution;
}

bool has_values(const PulseDopplerOptions& options) {
  return options.has_narrow_peak &&
         Surroundings::reach(options.cfar_window()).rows >= Surroundings::kLags / 2;
}

std::vector<double> amplitudes_of(const Interpolator::Response& response, double offset,
                                  Index cells, double spacing) {
  const double own = power(response(-offset));
  std::vector<double> amplitudes;
  for (Index i = -(cells / 2); i <= cells / 2; ++i)
    amplitudes.push_back(std::sqrt(power(response(real(i) * spacing - offset)) / own));
  return amplitudes;
}

}  // namespace

bool LoneTargets::suit(const Period& period, const PulseDopplerOptions& options) {
  const std::vector<Index>& delays = period.train.gates.delays;
  const Index spacing = period.train.windows->step();
  const bool are_even =
      spacing > 0 && delays.back() - delays.front() == spacing * (length_of(delays) - 1);
  const bool resolves = amplitudes_suffice(period, options) || has_values(options);
  return are_even && resolves && options.range_window == Window::rect && options.taps() == 1 &&
         period.pulses() == period.scheduled.size() && period.lateness.empty();
}

LoneTargets::Lines::Lines(const Period& period, const PulseDopplerOptions& options)
    : responses(line_responses(period, options)), interpolator(responses, {-1, 1}, kFine) {}

LoneTargets::LoneTargets(const Period& period, const PulseDopplerOptions& options,
                         std::shared_ptr<const Lines> lines)
    : waveform_(period.waveform),
      cells_(Surroundings::own_cells(options.cfar_window())),
      spacing_(period.train.windows->step()),
      lines_(std::move(lines)),
      gates_(gate_responses(period, options, response_count(), cells_.rows / 2 * spacing_,
                            std::max<Index>(4, kEnoughSamples / period.length))) {
  if (amplitudes_suffice(period, options)) {
    along_gates_.emplace(gates_, std::array{-real(spacing_), real(spacing_)}, kFine);
    return;
  }
  for (Index i = 0; i < kPaddedLags * kPaddedLags; ++i) {
    overlaps_.push_back(gates_.to_noise(real(i / kPaddedLags - i % kPaddedLags)) *
                        (1 / gates_.to_noise(0).re));
  }
}

Interpolator::Place LoneTargets::place_by_values(const DetectedCell& cell) const {
  std::array<Complex128, kPaddedLags> sums{};
  std::ranges::transform(cell.values, &sums[kMargin], [](Complex64 z) { return widened(z); });
  const auto power_at = [&](Arrival arrival) {
    if (std::abs(arrival.delay) >= kMargin) return 0.0;
    return Match::of(sums.data(), overlaps_.data(), kPaddedLags, arrival.response,
                     real(kPaddedLags / 2) + arrival.delay)
        .power();
  };
  double noise = cell.surroundings.noise;
  const Arrival best = find_arrival(
      *waveform_, [&](Arrival arrival) { return power_at(arrival) / noise; }, {kPlainResponse, 0});
  const double plain = power_at({kPlainResponse, best.delay});
  // Noise that has passed the same filter is as much stronger behind the response as the echo is.
  noise *= std::max(1.0, power_at(best) / plain);
  const auto merit = [&](double delay) { return power_at({best.response, delay}) / noise; };
  return {best.delay, deviation_of_delay(*waveform_, merit, best.delay), cell.power / plain,
          best.response};
}

std::optional<LoneTargets::Place> LoneTargets::place_of(const DetectedCell& cell,
                                                        double threshold) const {
  const Surroundings& around = cell.surroundings;
  const double snr = cell.power / around.noise;
  if (around.highest > 0.75 * threshold * around.noise) return std::nullopt;
  const Place place{
      along_gates_ ? along_gates_->place_of(snr, cell.beside.shares(0)) : place_by_values(cell),
      lines_->interpolator.place_of(snr, cell.beside.shares(1))};
  return explains(place, cell, threshold) ? std::optional(place) : std::nullopt;
}

bool LoneTargets::explains(const Place& place, const DetectedCell& cell, double threshold) const {
  // The amplitude of a cell that holds some of the target then misses by three sigma.
  constexpr double kMostMiss = 2.1;
  const std::vector<double> by_gate = amplitudes_of(gates_.to_target[place.gate.response],
                                                    place.gate.offset, cells_.rows, real(spacing_));
  const std::vector<double> by_line =
      amplitudes_of(lines_->responses.to_target.front(), place.line.offset, cells_.columns, 1);
  const double peak = std::sqrt(cell.power / cell.surroundings.noise);
  const double of_noise = std::sqrt(0.75 * threshold);
  const std::uint8_t* step = cell.own_lines.data();
  for (const double gate : by_gate) {
    for (const double line : by_line) {
      const double expected = peak * gate * line;
      const double found = peak * *step++ / 254;
      if (found < expected - kMostMiss || found > std::max(expected + kMostMiss, of_noise))
        return false;
    }
  }
  return true;
}

}  // namespace gpuproc::detect
