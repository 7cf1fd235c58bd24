#pragma once

#include <map>
#include <span>

#include "ops/pulsed/pulse_doppler/doppler_options.hpp"
#include "ops/pulsed/pulse_doppler/false_alarms.hpp"

namespace gpuproc {

/// How the noise of two gates is correlated: as the code is with itself at their distance.
class GateCorrelation {
 public:
  /// Reads the first few codes. `window` lies over them, unless it is empty.
  GateCorrelation(const PulseTrain& train, const std::vector<float>& window);

  /// For `count` gates that are `spacing` samples apart.
  [[nodiscard]] std::vector<WindowSide::Number> of(Index spacing, Index count) const;

 private:
  std::vector<std::vector<Complex64>> codes_;  // Each with an energy of 1.
};

/// All that follows from which of a period's pulses are valid.
class MapRules {
 public:
  /// `valid` has an entry for each pulse, so fewer than options.coherent for a short last period.
  /// It refers to the other arguments.
  MapRules(std::span<const char> valid, const PulseDopplerOptions& options, const Gates& gates,
           const GateCorrelation& correlation);

  /// Writes the rules of `gates`. `scales` has one for each, NaN where a gate has no data; if it is
  /// empty, they are all 1.
  void write(Range gates, std::span<const float> scales, GateRule* rules);

  // See DopplerStage, MeanPulseKernel and CfarKernel.
  std::vector<float> weights;
  std::vector<float> shares;
  std::vector<float> lifts;

 private:
  void find_lifts();
  [[nodiscard]] float cells_with(Index before, Index after) const;
  [[nodiscard]] float threshold_for(Index before, Index after, Index spacing);

  const PulseDopplerOptions& options_;
  const std::vector<Index>& delays_;
  const GateCorrelation& correlation_;
  CfarWindow window_;
  std::optional<WindowSide> lines_;  // Unset if no pulse counts.
  bool is_flat_ = false;  // One pulse counts, so all lines are equal, and none is a maximum.
  std::map<std::array<Index, 3>, float> thresholds_;
  Range plain_gates_;  // The last without scales, whose rules most periods share.
  std::vector<GateRule> plain_rules_;
};

}  // namespace gpuproc
