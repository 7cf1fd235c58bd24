#pragma once

#include <span>

#include "ops/pulsed/inputs/pulse_train.hpp"

/// Which samples of an echo are received data. They are given as *runs*: ranges of positions, in
/// ascending order and apart.
namespace gpuproc {

/// Any ranges as runs.
[[nodiscard]] std::vector<Range> merged(std::vector<Range> ranges);

/// Calls visit(range) for each stretch of `within` that is in a run.
template <class Visit>
void for_each_overlap(std::span<const Range> runs, Range within, const Visit& visit) {
  auto run = std::ranges::upper_bound(runs, within.begin, {}, &Range::end);
  for (; run != runs.end() && run->begin < within.end; ++run) visit(intersect(*run, within));
}

/// `train` with an echo that is zero but in the `windows` of any pulse, and where `mask` is set.
/// No windows are all samples, and so is a null mask.
[[nodiscard]] PulseTrain keeping_only(PulseTrain train, std::vector<Range> windows, SourcePtr mask);

/// The usable ones of `positions`, which may reach outside the echo.
[[nodiscard]] std::vector<Range> usable_runs(const PulseTrain& train, Range positions);

/// Sets to zero those `samples`, which are at `positions`, that are in no run.
void zero_outside(std::span<const Range> runs, Range positions, Complex64* samples);

/// Changes samples in place, given their positions.
using SampleEdit = std::function<void(Range, Complex64*)>;

/// `source`, edited as it is read. It only gives what pulses need: stretches of complex64.
[[nodiscard]] SourcePtr edited(SourcePtr source, SampleEdit edit);

}  // namespace gpuproc
