#include "ops/pulsed/pulse_doppler/lone_targets.hpp"

#include "ops/pulsed/detection/receiver.hpp"

namespace gpuproc::detect {
namespace {

/// The nodes must lie closer than the errors of the strongest such target.
constexpr Interpolator::Detail kFine{.nodes_each_side = 48, .doubt = 0.005};

std::vector<double> amplitudes_of(const Interpolator::Response& response, double offset,
                                  Index cells, double spacing) {
  const double own = power(response(-offset));
  std::vector<double> amplitudes;
  for (Index i = -(cells / 2); i <= cells / 2; ++i)
    amplitudes.push_back(std::sqrt(power(response(real(i) * spacing - offset)) / own));
  return amplitudes;
}

}  // namespace

LoneTargets::LoneTargets(const Period& period, const PulseDopplerOptions& options, Index spacing)
    : cells_(Surroundings::own_cells(options.cfar_window())),
      spacing_(spacing),
      far_sidelobe_(period.waveform->sidelobe_beyond((cells_.rows / 2 + 1) * spacing)),
      lines_(line_responses(period, options)),
      gates_(gate_responses(period, options, response_count(), cells_.rows / 2 * spacing)),
      along_lines_(lines_, {-1, 1}, kFine),
      along_gates_(gates_, {-real(spacing), real(spacing)}, kFine) {}

std::optional<LoneTargets::Place> LoneTargets::place_of(const DetectedCell& cell,
                                                        double threshold) const {
  // A sidelobe of this many noise powers seldom lifts a cell over the threshold.
  constexpr double kHarmlessSidelobe = 1.5;
  const Surroundings& around = cell.surroundings;
  const double snr = cell.power / around.noise;
  if (snr * far_sidelobe_ > kHarmlessSidelobe || around.highest > 0.75 * threshold * around.noise)
    return std::nullopt;
  const Place place{along_gates_.place_of(snr, cell.beside.shares(0)),
                    along_lines_.place_of(snr, cell.beside.shares(1))};
  return explains(place, cell, threshold) ? std::optional(place) : std::nullopt;
}

bool LoneTargets::explains(const Place& place, const DetectedCell& cell, double threshold) const {
  // The amplitude of a cell that holds some of the target then misses by three sigma.
  constexpr double kMostMiss = 2.1;
  const std::vector<double> by_gate = amplitudes_of(gates_.to_target[place.gate.response],
                                                    place.gate.offset, cells_.rows, real(spacing_));
  const std::vector<double> by_line =
      amplitudes_of(lines_.to_target.front(), place.line.offset, cells_.columns, 1);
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
