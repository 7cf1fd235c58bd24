#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace gpuproc {

/// Every size, count and offset, so that none wraps at 2^31 or 2^32.
using Index = std::int64_t;

constexpr Index kKiB = 1024;
constexpr Index kMiB = 1024 * kKiB;
constexpr Index kGiB = 1024 * kMiB;

/// Where capped arithmetic stops: beyond any memory or file, yet a few of them add up safely.
constexpr Index kHuge = std::numeric_limits<Index>::max() / 16;

/// The half-open interval [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] constexpr Index size() const { return end - begin; }
  [[nodiscard]] constexpr bool empty() const { return end <= begin; }
  friend constexpr bool operator==(Range, Range) = default;
};

/// The size of anything rectangular: an image, a window, a block of GPU threads.
struct Extent {
  Index rows = 1;
  Index columns = 1;
};

[[nodiscard]] constexpr Range intersect(Range a, Range b) {
  const Index begin = std::max(a.begin, b.begin);
  return {begin, std::max(begin, std::min(a.end, b.end))};
}

[[nodiscard]] constexpr Range shifted(Range range, Index by) {
  return {range.begin + by, range.end + by};
}

[[nodiscard]] constexpr Index divide_up(Index count, Index divisor) {
  return count / divisor + (count % divisor > 0 ? 1 : 0);
}

[[nodiscard]] constexpr Index round_up(Index count, Index multiple) {
  return divide_up(count, multiple) * multiple;
}

/// The product of non-negative factors, or kHuge if it is larger.
[[nodiscard]] constexpr Index capped_product(Index a, Index b) {
  return b != 0 && a > kHuge / b ? kHuge : a * b;
}

/// Piece `index` of `whole` cut into pieces of `size`; the last may be short.
[[nodiscard]] constexpr Range piece(Range whole, Index size, Index index) {
  const Index begin = whole.begin + index * size;
  return {begin, std::min(whole.end, begin + size)};
}

/// Share `index` of `whole` cut into `count` shares that differ by at most one, larger first.
[[nodiscard]] constexpr Range share(Range whole, Index count, Index index) {
  const Index base = whole.size() / count;
  const Index larger = whole.size() % count;
  const Index begin = whole.begin + index * base + std::min(index, larger);
  return {begin, begin + base + (index < larger ? 1 : 0)};
}

[[nodiscard]] constexpr Index length_of(const auto& container) {
  return static_cast<Index>(container.size());
}

}  // namespace gpuproc
