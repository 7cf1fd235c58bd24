#include <cstring>

#include "core/vectorise.hpp"
#include "kernels/covariance/cpu_tasks.hpp"
#include "kernels/covariance/refined_lee.hpp"

namespace gpuproc::polsar {
namespace {

constexpr Index kStripPixels = 512;
constexpr Index kLanes = kFilterOverrun;

/// kLanes sums in registers. Left to itself, the vectoriser keeps them in memory.
class Sums {
 public:
  /// With kCounting, adds one for each positive value instead.
  template <bool kCounting = false>
  GPUPROC_HOST_DEVICE void add(const float* values) {
    GPUPROC_UNROLLED
    for (Index i = 0; i < kLanes / kWidth; ++i) {
      Vector next;
      std::memcpy(&next, values + i * kWidth, sizeof next);
      if constexpr (kCounting) next = next > 0 ? Vector{} + 1 : Vector{};
      sums_[i] += next;
    }
  }

  GPUPROC_HOST_DEVICE void store(float* out) const {
    GPUPROC_UNROLLED
    for (Index i = 0; i < kLanes / kWidth; ++i) {
      const Vector sum = sums_[i];
      std::memcpy(out + i * kWidth, &sum, sizeof sum);
    }
  }

 private:
  static constexpr Index kWidth = 8;
  using Vector = float __attribute__((vector_size(kWidth * sizeof(float))));
  Vector sums_[kLanes / kWidth]{};
};

/// Sums down the `rows` of one plane, for `columns` and their margins.
template <bool kCounting>
GPUPROC_HOST_DEVICE void sum_down(const BoxcarKernel& kernel, int plane, Range rows, Range columns,
                                  float* __restrict down) {
  const Index reach = kernel.reach.columns;
  for (Index first = 0; first < columns.size() + 2 * reach; first += kLanes) {
    Sums sums;
    for (Index row = rows.begin; row < rows.end; ++row) {
      sums.add<kCounting>(kernel.cells.at(plane, row) + columns.begin - reach + first);
    }
    sums.store(down + first);
  }
}

GPUPROC_HOST_DEVICE void sum_across(const float* __restrict down, Index reach, Index count,
                                    float* __restrict across) {
  for (Index first = 0; first < count; first += kLanes) {
    Sums sums;
    for (Index offset = 0; offset <= 2 * reach; ++offset) sums.add(down + first + offset);
    sums.store(across + first);
  }
}

GPUPROC_VECTORISED void boxcar(const BoxcarKernel& kernel, Index row, Range columns) {
  const Index count = columns.size();
  const Range rows = kernel.rows_around(row, kernel.reach.rows);
  alignas(64) float down[kStripPixels + Index{2} * kLongestReach + kLanes]{};
  alignas(64) float scale[kStripPixels];
  alignas(64) float sums[kStripPixels];
  sum_down<true>(kernel, kernel.elements, rows, columns, down);
  sum_across(down, kernel.reach.columns, count, sums);
  const float* span = kernel.cells.at(kernel.elements, row) + columns.begin;
  for (Index i = 0; i < count; ++i) scale[i] = (span[i] > 0 ? 1 : kNaN) / sums[i];
  if (kernel.share_of_one > 0) {
    float* share = kernel.filtered.at(kernel.elements, row) + columns.begin;
    for (Index i = 0; i < count; ++i) share[i] = sums[i] * kernel.share_of_one;
  }
  for (int e = 0; e < kernel.elements; ++e) {
    sum_down<false>(kernel, e, rows, columns, down);
    sum_across(down, kernel.reach.columns, count, sums);
    float* out = kernel.filtered.at(e, row) + columns.begin;
    for (Index i = 0; i < count; ++i) out[i] = sums[i] * scale[i];
  }
}

GPUPROC_VECTORISED void refined_lee(const RefinedLeeKernel& kernel, Index row, Range columns) {
  // About half of a geocoded frame lies outside the swath.
  const float* span = kernel.cells.at(kernel.elements, row) + columns.begin;
  if (std::none_of(span, span + columns.size(), [](float value) { return value > 0; })) {
    for (int e = 0; e < kernel.elements; ++e) {
      std::fill_n(kernel.filtered.at(e, row) + columns.begin, columns.size(), kNaN);
    }
    return;
  }
  RefinedLee<kFilterOverrun>(kernel, row, columns.begin).run(static_cast<int>(columns.size()));
}

}  // namespace

void run_on_cpu(const BoxcarKernel& kernel, ThreadPool& pool) {
  // The windows of a band's rows overlap, so most reads hit the cache.
  constexpr Index kBandRows = 8;
  const Index width = std::min(kStripPixels, kernel.image.columns);
  const Range bands{0, divide_up(kernel.rows.size(), kBandRows)};
  for_each_strip(pool, bands, kernel.image.columns, width, width * kBandRows,
                 [&](Index band, Range columns) {
                   const Range rows = piece(kernel.rows, kBandRows, band);
                   for (Index row = rows.begin; row < rows.end; ++row) boxcar(kernel, row, columns);
                 });
}

void run_on_cpu(const RefinedLeeKernel& kernel, ThreadPool& pool) {
  for_each_strip(pool, kernel.rows, kernel.image.columns, kFilterOverrun, Index{4} * kFilterOverrun,
                 [&](Index row, Range columns) { refined_lee(kernel, row, columns); });
}

}  // namespace gpuproc::polsar
