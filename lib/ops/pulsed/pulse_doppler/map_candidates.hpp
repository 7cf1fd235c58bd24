#pragma once

#include "ops/pulsed/detection/grid.hpp"
#include "ops/pulsed/pulse_doppler/lone_targets.hpp"
#include "ops/pulsed/pulse_doppler/sidelobes.hpp"

namespace gpuproc::detect {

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
  [[nodiscard]] Track track_at(const Period& period, Index gate, Index line) const {
    return {real(period.train.gates.delays[gate]), frequency_of(line), 0,
            period.recording.delay_per_turn};
  }

  const PulseDopplerOptions& options;
  const Cfar& cfar;
  double line_spacing;  ///< Negative if the map is mirrored.
  // These are made when a period first needs them.
  mutable std::once_flag has_lone_lines;
  mutable std::shared_ptr<const LoneTargets::Lines> lone_lines;
  mutable std::once_flag has_lone_targets;
  mutable std::optional<LoneTargets> lone_targets;
};

/// The gates at these delays.
[[nodiscard]] Range gates_at(const Period& period, Range delays);

/// Makes candidates of the cells that pass one period's CFAR. It places those for which the map is
/// enough, and tells the detector which of the others have to be subtracted.
class MapCandidates {
 public:
  /// It refers to `grid` and `maps`. The `first_cells` are those that the row pass found.
  MapCandidates(Grid& grid, const Maps& maps, std::vector<DetectedCell> first_cells);

  /// The `cells` are in order of their gates.
  [[nodiscard]] std::vector<Candidate> among(const std::vector<DetectedCell>& cells);

 private:
  [[nodiscard]] Index lines_between(const DetectedCell& one, const DetectedCell& other) const;
  /// True if the row pass found more cells near the same line than noise gives, as along a ridge.
  [[nodiscard]] bool has_company(const DetectedCell& cell) const;
  /// Noise gives many such cells, and a fit of the samples would place them little better.
  [[nodiscard]] bool is_weak(const DetectedCell& cell) const;
  /// False if the map loses much over 1 dB of a target in this cell, which a fit would regain.
  [[nodiscard]] bool is_matched(const DetectedCell& cell) const;
  [[nodiscard]] const MapSidelobes& sidelobes();
  [[nodiscard]] std::shared_ptr<const LoneTargets::Lines> lone_lines() const;
  [[nodiscard]] std::optional<LoneTargets::Place> place_if_lone(const DetectedCell& cell);
  [[nodiscard]] LoneTargets::Place place_of_weak(const DetectedCell& cell);
  /// `power` is the cell's, as the energy of a target.
  [[nodiscard]] Fit fit_at(const LoneTargets::Place& place, const DetectedCell& cell, double power);
  /// True if either of two cells on different lines may be a sidelobe of the other.
  [[nodiscard]] bool are_rivals(const DetectedCell& one, const DetectedCell& other);
  /// Rivals are then examined in the order of their fitted powers.
  void fit_at_once(Candidate& candidate);
  [[nodiscard]] Candidate candidate_of(const DetectedCell& cell,
                                       std::optional<LoneTargets::Place> place);

  Grid& grid_;
  const Period& period_;
  const Maps& maps_;
  const PulseDopplerOptions& options_;
  CfarWindow window_;
  const std::vector<Index>& delays_;
  std::vector<DetectedCell> first_cells_;
  MapInterpolators interpolators_;
  std::optional<MapSidelobes> sidelobes_;
  std::optional<LoneTargets> own_lone_targets_;  // For a period that is unlike the others.
};

}  // namespace gpuproc::detect
