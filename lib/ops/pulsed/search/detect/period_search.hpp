#pragma once

#include "ops/pulsed/search/detect/refine.hpp"
#include "ops/pulsed/search/detect/screen.hpp"

namespace gpuproc::detect {

struct Target {
  Track track;
  MotionErrors errors;
  double power = 0;
  Noise noise;
  /// It is what a stronger target's model missed. It is subtracted too, but not reported.
  bool leftover = false;
};

/// Finds the targets of one period in rounds. Each takes the strongest peaks that do not overlap,
/// refines them, and subtracts their echoes. The caller then searches again the gates that changed.
class PeriodSearch {
 public:
  /// The most targets within a code's length of each other; each is fitted again beside each new
  /// one.
  static constexpr Index kMostOverlapping = 16;

  /// Only the first `known` gates have their `peaks` yet.
  PeriodSearch(const Recording& recording, const SearchGrid& grid, const Screen& screen,
               FftCache& ffts, Index number, Index valid_pulses, Peaks peaks, Index known);

  /// The gates that must be searched before the next round; none once the period is done.
  [[nodiscard]] const std::vector<Index>& stale_gates() const { return stale_; }
  /// Those gates of the samples that are left.
  [[nodiscard]] PulseTrain stale_train() const;
  /// Takes their peaks, in the same order.
  void refresh(const Peaks& peaks);
  void take_round();

  [[nodiscard]] const Period& period() const { return period_; }
  /// The strongest first.
  [[nodiscard]] std::vector<Target> targets() const;
  [[nodiscard]] bool was_crowded() const { return crowded_; }

 private:
  [[nodiscard]] Track track_at(Index gate) const;
  [[nodiscard]] Index reach_of(Index gate) const;
  /// The delays of the gates that see any of a track's echo.
  [[nodiscard]] Range shadow_of(const Track& track) const;
  [[nodiscard]] std::vector<Index> overlapping(const Track& track) const;
  [[nodiscard]] bool is_leftover(const Target& target) const;
  [[nodiscard]] double noise_floor(double power) const;

  /// Refines the filter's track. Returns the target and its echo.
  std::pair<Target, Echo> refine(MatchedFilter& filter, double noise, Index reach) const;
  /// Adds a target if the candidate is one.
  bool examine(Candidate candidate);
  void refit(const std::vector<Index>& group);

  const Screen& screen_;
  FftCache& ffts_;
  Period period_;
  Residual residual_;
  Peaks peaks_;
  std::vector<Target> targets_;  ///< In the order of the residual's echoes.
  std::vector<Index> stale_;
  std::vector<bool> dismissed_;  ///< By gate, until it is searched again.
  bool crowded_ = false;
};

}  // namespace gpuproc::detect
