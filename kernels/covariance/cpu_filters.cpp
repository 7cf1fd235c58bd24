#include "core/vectorise.hpp"
#include "kernels/covariance/cpu_tasks.hpp"
#include "kernels/covariance/refined_lee.hpp"

namespace gpuproc::polsar {
namespace {

constexpr Index kStripPixels = 512;

/// The sums of one plane over the windows of `columns`: down, then across. For the plane of
/// spans they are the numbers of valid pixels.
GPUPROC_VECTORISED void sum_windows(const BoxcarKernel& kernel, int plane, Index row, Range columns,
                                    float* __restrict sums) {
  const Index reach = kernel.reach.columns;
  const Index count = columns.size();
  alignas(64) float down[kStripPixels + 2 * Index{kLongestReach}];
  std::fill_n(down, count + 2 * reach, 0.0F);
  const Range rows = kernel.rows_around(row, kernel.reach.rows);
  for (Index r = rows.begin; r < rows.end; ++r) {
    const float* values = kernel.cells.at(plane, r) + columns.begin - reach;
    if (plane == kernel.elements) {
      for (Index i = 0; i < count + 2 * reach; ++i) down[i] += values[i] > 0 ? 1.0F : 0.0F;
    } else {
      for (Index i = 0; i < count + 2 * reach; ++i) down[i] += values[i];
    }
  }
  std::copy_n(down, count, sums);
  for (Index offset = 1; offset <= 2 * reach; ++offset) {
    for (Index i = 0; i < count; ++i) sums[i] += down[i + offset];
  }
}

GPUPROC_VECTORISED void boxcar(const BoxcarKernel& kernel, Index row, Range columns) {
  const Index count = columns.size();
  alignas(64) float pixels[kStripPixels];
  alignas(64) float sums[kStripPixels];
  sum_windows(kernel, kernel.elements, row, columns, pixels);
  const float* span = kernel.cells.at(kernel.elements, row) + columns.begin;
  for (Index i = 0; i < count; ++i) pixels[i] = span[i] > 0 ? pixels[i] : kNaN;
  for (int e = 0; e < kernel.elements; ++e) {
    sum_windows(kernel, e, row, columns, sums);
    float* out = kernel.filtered.at(e, row) + columns.begin;
    for (Index i = 0; i < count; ++i) out[i] = sums[i] / pixels[i];
  }
}

GPUPROC_VECTORISED void refined_lee(const RefinedLeeKernel& kernel, Index row, Range columns) {
  RefinedLee<kFilterOverrun>(kernel, row, columns.begin).run(static_cast<int>(columns.size()));
}

}  // namespace

void run_on_cpu(const BoxcarKernel& kernel, ThreadPool& pool) {
  const Index width = std::min(kStripPixels, kernel.image.columns);
  for_each_strip(pool, kernel.rows, kernel.image.columns, width, width,
                 [&](Index row, Range columns) { boxcar(kernel, row, columns); });
}

void run_on_cpu(const RefinedLeeKernel& kernel, ThreadPool& pool) {
  for_each_strip(pool, kernel.rows, kernel.image.columns, kFilterOverrun, Index{4} * kFilterOverrun,
                 [&](Index row, Range columns) { refined_lee(kernel, row, columns); });
}

}  // namespace gpuproc::polsar
