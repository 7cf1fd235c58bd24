#include "core/stretches.hpp"

namespace gpuproc {

Stretches merged(std::vector<Range> ranges, Index gap) {
  if (!std::ranges::is_sorted(ranges, {}, &Range::begin)) {
    std::ranges::sort(ranges, {}, &Range::begin);
  }
  // In place, since a job may have a range for each of a million gates.
  std::size_t kept = 0;
  for (const Range range : ranges) {
    if (range.empty()) continue;
    if (kept == 0 || range.begin > ranges[kept - 1].end + gap) ranges[kept++] = range;
    ranges[kept - 1].end = std::max(ranges[kept - 1].end, range.end);
  }
  ranges.resize(kept);
  ranges.shrink_to_fit();
  return ranges;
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
