#include "ops/pulsed/pulse_doppler/lone_targets.hpp"

namespace gpuproc::detect {
namespace {

/// The nodes must lie closer than the errors of the strongest such target.
constexpr Interpolator::Detail kFine{.nodes_each_side = 48, .doubt = 0.005};

/// The mean correlation of codes with so many samples in all is right to half a percent.
constexpr Index kEnoughSamples = 32 * kKiB;

bool amplitudes_suffice(const Period& period, const PulseDopplerOptions& options) {
  return !options.has_narrow_peak &&
         PulseDopplerOptions::kNarrowPeak * real(period.train.windows->step()) <
             period.waveform->resolution;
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
  const bool has_all_values = options.halo() >= Surroundings::kLags / 2;
  const bool resolves =
      options.has_narrow_peak ? has_all_values : amplitudes_suffice(period, options);
  return are_even && resolves && options.lag_gates > 0 && options.taps() == 1 &&
         period.pulses() == period.scheduled.size() && period.lateness.empty();
}

LoneTargets::Lines::Lines(const Period& period, const PulseDopplerOptions& options)
    : responses(line_responses(period, options)), interpolator(responses, {-1, 1}, kFine) {}

LoneTargets::LoneTargets(const Period& period, const PulseDopplerOptions& options,
                         std::shared_ptr<const Lines> lines)
    : cells_(Surroundings::own_cells(options.cfar_window())),
      spacing_(period.train.windows->step()),
      lines_(std::move(lines)),
      gates_(gate_responses(period, options, response_count(), cells_.rows / 2 * spacing_,
                            std::max<Index>(4, kEnoughSamples / period.length))),
      values_(period, options, gates_) {
  if (amplitudes_suffice(period, options))
    along_gates_.emplace(gates_, std::array{-real(spacing_), real(spacing_)}, kFine);
}

std::optional<LoneTargets::Place> LoneTargets::place_of(const DetectedCell& cell, double threshold,
                                                        double rate) const {
  const Surroundings& around = cell.surroundings;
  const double snr = cell.power / around.noise;
  if (around.highest > 0.75 * threshold * around.noise) return std::nullopt;
  Place place{
      along_gates_ ? along_gates_->place_of(snr, cell.beside.shares(0)) : values_.place_of(cell),
      lines_->interpolator.place_of(snr, cell.beside.shares(1))};
  if (!explains(place, cell, threshold)) return std::nullopt;

  // An aliased target walks faster than its line says, and one that a tracker holds not at all.
  const std::optional<bool> walks = values_.walks_at(rate, cell, place.gate);
  if (!walks) return std::nullopt;
  place.walks = *walks;
  const Interpolator::Response& response = gates_.to_target[kPlainResponse];
  const double smear = place.walks ? rate * values_.duration() : 0;
  const double kept = power(response(smear)) / power(response(0));
  constexpr double kLeastKept = 0.8;
  place.gate.gain *= kept;
  return kept > kLeastKept ? std::optional(place) : std::nullopt;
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
