#include "core/stretches.hpp"

namespace gpuproc {

Stretches merged(std::vector<Range> ranges, Index gap) {
  if (!std::ranges::is_sorted(ranges, {}, &Range::begin)) {
    std::ranges::sort(ranges, {}, &Range::begin);
  }
  Stretches stretches;
  for (const Range range : ranges) {
    if (range.empty()) continue;
    if (stretches.empty() || range.begin > stretches.back().end + gap) stretches.push_back(range);
    stretches.back().end = std::max(stretches.back().end, range.end);
  }
  return stretches;
}

Stretches joined(Stretches some, const Stretches& others) {
  some.insert(some.end(), others.begin(), others.end());
  return merged(std::move(some));
}

Index samples_in(const Stretches& stretches) {
  Index samples = 0;
  for (const Range stretch : stretches) samples += stretch.size();
  return samples;
}

bool contains(const Stretches& outer, const Stretches& inner) {
  return std::ranges::all_of(inner, [&outer](Range stretch) {
    const auto around = std::ranges::lower_bound(outer, stretch.end, {}, &Range::end);
    return around != outer.end() && around->begin <= stretch.begin;
  });
}

bool overlaps(const Stretches& stretches, Range range) {
  return std::ranges::any_of(stretches,
                             [range](Range stretch) { return !intersect(stretch, range).empty(); });
}

}  // namespace gpuproc
