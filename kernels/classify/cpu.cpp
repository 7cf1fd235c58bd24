#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/classify/kernel.hpp"
#include "kernels/common/team_cpu.hpp"
#include "kernels/decompose/math.hpp"

namespace gpuproc::polsar {
namespace {

constexpr int kStripPixels = 512;
/// Neighbours often share a label, and would wait for each other's additions; so they take turns
/// among several sets of sums.
constexpr int kTurns = 4;

/// The sums for each label, from 0. The first eight elements are apart, as they fill a vector.
struct alignas(64) Sums {
  double eight[kTurns][kMostClasses + 1][8];
  double ninth[kTurns][kMostClasses + 1];
  int count[kTurns][kMostClasses + 1];
};

/// With a fixed number of centres, a pixel stays in registers.
template <int kCentres>
GPUPROC_VECTORISED void find_nearest(const ClassifyKernel& kernel, Range run,
                                     int* __restrict nearest) {
  Centres centres = kernel.centres;
  std::fill(centres.offset + centres.count, std::end(centres.offset), HUGE_VALF);
  int labels[kMostClasses];
  std::ranges::copy(centres.label, labels);
  for (Index i = 0; i < run.size(); ++i) {
    const Matrix<3> t3 = kernel.matrix(run.begin + i);
    float least = HUGE_VALF;
    int label = labels[0];
    GPUPROC_UNROLLED
    for (int centre = 0; centre < kCentres; ++centre) {
      const float distance = centres.distance(centre, t3);
      label = distance < least ? labels[centre] : label;
      least = smaller(distance, least);
    }
    nearest[i] = label;
  }
  for (Index i = 0; i < run.size(); ++i)
    nearest[i] = kernel.label_of(kernel.seeds[run.begin + i], nearest[i]);
}

GPUPROC_VECTORISED void add_pixels(const ClassifyKernel& kernel, Range run, const int* labels,
                                   Sums& __restrict sums) {
  alignas(64) float pixels[kStripPixels][8];
  for (Index i = 0; i < run.size(); ++i) {
    const Matrix<3> t3 = kernel.matrix(run.begin + i);
    GPUPROC_UNROLLED
    for (int e = 0; e < 8; ++e) pixels[i][e] = t3.element[e];
  }
  const float* ninth = kernel.planes + 8 * kernel.plane_pitch + run.begin;
  for (Index i = 0; i < run.size(); ++i) {
    const Index turn = i & (kTurns - 1);
    for (int e = 0; e < 8; ++e) sums.eight[turn][labels[i]][e] += pixels[i][e];
    sums.ninth[turn][labels[i]] += ninth[i];
    ++sums.count[turn][labels[i]];
  }
}

void classify_tile(const ClassifyKernel& kernel, Index tile) {
  const Range pixels = piece({0, kernel.count}, kTilePixels, tile);
  Sums sums{};
  for (Index strip = 0; strip < divide_up(pixels.size(), kStripPixels); ++strip) {
    const Range run = piece(pixels, kStripPixels, strip);
    alignas(64) int labels[kStripPixels];
    (kernel.centres.count > 8 ? find_nearest<kMostClasses> : find_nearest<8>)(kernel, run, labels);
    if (kernel.labels != nullptr) {
      std::copy_n(labels, run.size(), kernel.labels + run.begin);
    } else {
      add_pixels(kernel, run, labels, sums);
    }
  }
  for (int label = 1; kernel.sums != nullptr && label <= kMostClasses; ++label) {
    double* out = kernel.sums + (tile * kMostClasses + label - 1) * kClassSums;
    std::fill_n(out, kClassSums, 0.0);
    for (int turn = 0; turn < kTurns; ++turn) {
      for (int e = 0; e < 8; ++e) out[e] += sums.eight[turn][label][e];
      out[8] += sums.ninth[turn][label];
      out[9] += sums.count[turn][label];
    }
  }
}

}  // namespace

void run_on_cpu(const ClassifyKernel& kernel, ThreadPool& pool) {
  pool.for_each(divide_up(kernel.count, kTilePixels),
                [&](Index tile) { classify_tile(kernel, tile); });
}

}  // namespace gpuproc::polsar

template void gpuproc::run_on_cpu(const polsar::SeedKernel&, ThreadPool&);
