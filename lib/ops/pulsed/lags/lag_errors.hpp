#pragma once

#include <vector>

#include "kernels/lags/errors.hpp"
#include "ops/pulsed/lags/lag_feed.hpp"

namespace gpuproc {

/// Keeps a sample of each period's frames, and corrects the period's variances by it. The sample
/// depends only on the period's pulses, and not on the steps that they come in.
class LagErrors {
 public:
  /// It refers to `job`. A step has up to `depth` pulses.
  LagErrors(const LagJob& job, Index depth, Packing& input, Packing& resident);

  /// Follows LagFeed::prepare() of every step.
  void keep_frames(const LagStep& step, const LagFeed& feed, StepQueue& queue);
  /// Solves the period of the step that was prepared last, with the variances that it shows.
  void solve(SolveLagsKernel solver, const AddProductsKernel& products, std::byte* resident,
             Stream& stream) const;

 private:
  /// The frames that each lag takes, and the neighbours on each side that share what they show.
  struct Sizes {
    Index sample;
    Index lag_reach;
    Index gate_reach;
  };
  [[nodiscard]] static Sizes sizes_for(const LagJob& job);

  const LagJob& job_;
  Sizes sizes_;
  Field<int> rows_;
  Field<PulseGroup> staged_groups_;
  Field<Complex64, 2> samples_;
  Field<int, 2> places_;
  Field<Complex64, 2> sent_;
  Field<Complex128> factors_;
  Field<LagUnknown, 2> unknowns_;
  Field<Complex64, 3> residuals_;
  Field<Complex128, 3> influences_;
  Field<InfluenceSums, 3> sums_;
  Field<int> wants_more_;

  // These members describe the period that is being prepared.
  std::vector<Index> chosen_;
  std::vector<PulseGroup> groups_;
  const PulseGroup* device_groups_ = nullptr;
};

}  // namespace gpuproc
