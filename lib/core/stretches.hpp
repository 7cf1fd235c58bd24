#pragma once

#include <vector>

#include "core/index.hpp"

namespace gpuproc {

/// Ranges of samples, in ascending order and apart.
using Stretches = std::vector<Range>;

/// Any ranges as stretches. Those that are at most `gap` apart become one, with what lies between.
[[nodiscard]] Stretches merged(std::vector<Range> ranges, Index gap = 0);
/// The samples that are in either.
[[nodiscard]] Stretches joined(Stretches some, const Stretches& others);
[[nodiscard]] Index samples_in(const Stretches& stretches);
[[nodiscard]] bool contains(const Stretches& outer, const Stretches& inner);
[[nodiscard]] bool overlaps(const Stretches& stretches, Range range);

/// The range from the first sample of `stretches`, which must not be empty, to their last.
[[nodiscard]] inline Range hull_of(const Stretches& stretches) {
  return {stretches.front().begin, stretches.back().end};
}

[[nodiscard]] constexpr bool contains(Range outer, Range inner) {
  return outer.begin <= inner.begin && inner.end <= outer.end;
}

}  // namespace gpuproc
