#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/classify/kernel.hpp"

namespace gpuproc::polsar {
namespace {

constexpr Index kStripPixels = 256;

GPUPROC_VECTORISED void find_nearest(const ClassifyKernel& kernel, Range run,
                                     int* __restrict nearest) {
  float least[kStripPixels];
  std::fill_n(least, kStripPixels, std::numeric_limits<float>::infinity());
  std::fill_n(nearest, kStripPixels, kernel.centres.label[0]);
  for (int centre = 0; centre < kernel.centres.count; ++centre) {
    const int label = kernel.centres.label[centre];
    for (Index i = 0; i < run.size(); ++i) {
      const float distance = kernel.centres.distance(centre, kernel.matrix(run.begin + i));
      nearest[i] = distance < least[i] ? label : nearest[i];
      least[i] = distance < least[i] ? distance : least[i];
    }
  }
}

void classify_tile(const ClassifyKernel& kernel, Index tile) {
  const Range pixels = piece({0, kernel.count}, kTilePixels, tile);
  double sums[kMostClasses][kClassSums]{};
  for (Index strip = 0; strip < divide_up(pixels.size(), kStripPixels); ++strip) {
    const Range run = piece(pixels, kStripPixels, strip);
    int nearest[kStripPixels];
    find_nearest(kernel, run, nearest);
    for (Index pixel = run.begin; pixel < run.end; ++pixel) {
      const int label = kernel.label_of(kernel.seeds[pixel], nearest[pixel - run.begin]);
      if (kernel.labels != nullptr) {
        kernel.labels[pixel] = label;
      } else if (label > 0) {
        const Matrix<3> t3 = kernel.matrix(pixel);
        for (int e = 0; e < 9; ++e) sums[label - 1][e] += t3.element[e];
        ++sums[label - 1][9];
      }
    }
  }
  for (Index i = 0; kernel.sums != nullptr && i < kMostClasses; ++i) {
    std::copy_n(sums[i], kClassSums, kernel.sums + (tile * kMostClasses + i) * kClassSums);
  }
}

}  // namespace

void run_on_cpu(const ClassifyKernel& kernel, ThreadPool& pool) {
  pool.for_each(divide_up(kernel.count, kTilePixels),
                [&](Index tile) { classify_tile(kernel, tile); });
}

}  // namespace gpuproc::polsar
