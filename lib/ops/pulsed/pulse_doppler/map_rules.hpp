#pragma once

#include <map>
#include <span>

#include "ops/pulsed/pulse_doppler/doppler_options.hpp"
#include "ops/pulsed/pulse_doppler/rule_book.hpp"

namespace gpuproc {

/// The weights of the canceller's outputs, as DopplerStage takes them. `valid` has an entry for
/// each pulse, so fewer than options.coherent for a short last period.
[[nodiscard]] std::vector<float> pulse_weights(std::span<const char> valid,
                                               const PulseDopplerOptions& options);

/// All that follows from which of a period's pulses are valid, and from their codes.
class MapRules {
 public:
  /// It refers to `options` and `gates`.
  MapRules(std::span<const char> valid, std::shared_ptr<const GateCorrelation> correlation,
           const PulseDopplerOptions& options, const Gates& gates);

  [[nodiscard]] bool is_for(std::span<const char> valid, const GateCorrelation* correlation) const {
    return correlation == correlation_.get() && std::ranges::equal(valid, valid_);
  }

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
  std::vector<char> valid_;
  std::shared_ptr<const GateCorrelation> correlation_;
  CfarWindow window_;
  std::vector<WindowSide::Number> line_correlation_;
  std::optional<WindowSide> lines_;  // Unset if no pulse counts.
  bool is_flat_ = false;  // One pulse counts, so all lines are equal, and none is a maximum.
  std::map<std::array<Index, 3>, float> thresholds_;
  Range plain_gates_;  // The last without scales, whose rules most periods share.
  std::vector<GateRule> plain_rules_;
};

}  // namespace gpuproc
