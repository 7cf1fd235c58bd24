#pragma once

#include <cmath>
#include <cstdint>

#include "core/view.hpp"
#include "kernels/common/team.hpp"
#include "kernels/covariance/matrix.hpp"

namespace gpuproc::polsar {

constexpr int kMostClasses = 16;
/// The nine elements of T3, and then the number of pixels.
constexpr int kClassSums = 10;
/// Pixels are summed in tiles of this many, which the host adds in order. So the sums depend on
/// neither chunks nor threads.
constexpr Index kTilePixels = 4096;

/// A pixel's seed is its entropy-alpha zone, 1 to 9, plus this if it is anisotropic; 0 if invalid.
constexpr int kAnisotropic = 16;

/// Zones are numbered as PolSARpro does: low entropy first, and falling alpha within each band.
struct SeedKernel {
  const float* entropy;
  const float* anisotropy;
  const float* alpha;
  View<std::uint8_t> seeds;

  [[nodiscard]] Extent cells() const { return {1, divide_up(seeds.size(), kTilePixels)}; }
  [[nodiscard]] static Index cell_work() { return kTilePixels; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index /*row*/, Index tile, const Team& team) const {
    team.each({tile * kTilePixels, std::min(seeds.size(), (tile + 1) * kTilePixels)}, [&](Index i) {
      const auto count = [](bool holds) { return holds ? 1 : 0; };
      const int middle = count(entropy[i] > 0.5F);
      const int high = count(entropy[i] > 0.9F);
      const int zone = 1 + 3 * (middle + high) +
                       count(alpha[i] <= static_cast<float>(48 + 2 * middle + 5 * high)) +
                       count(alpha[i] <= static_cast<float>(42 - 2 * middle));
      const int seed = zone + count(anisotropy[i] > 0.5F) * kAnisotropic;
      seeds[i] = static_cast<std::uint8_t>(std::isnan(alpha[i]) ? 0 : seed);
    });
  }
};

/// The Wishart distance to a class with the mean C is ln det C + tr(C^-1 T), and so linear in T.
struct Centres {
  int count = 0;                       ///< With none, a pixel's label is its zone.
  std::uint8_t label[kMostClasses]{};  ///< Rising.
  float weight[kMostClasses][9]{};
  float offset[kMostClasses]{};

  [[nodiscard]] GPUPROC_HOST_DEVICE float distance(int centre, const Matrix<3>& t3) const {
    float sum = offset[centre];
    GPUPROC_UNROLLED
    for (int e = 0; e < 9; ++e) sum += weight[centre][e] * t3.element[e];
    return sum;
  }
};

/// Gives each pixel the label of the nearest centre, and sums the pixels of each label.
struct ClassifyKernel {
  const float* planes;  ///< The planes of the T3 matrices.
  Index plane_pitch;
  const std::uint8_t* seeds;
  Index count;
  Centres centres;
  bool split;            ///< Anisotropic pixels get their label plus 8.
  std::uint8_t* labels;  ///< Either this or the next is null.
  double* sums;          ///< (tiles, kMostClasses, kClassSums)

  [[nodiscard]] GPUPROC_HOST_DEVICE Matrix<3> matrix(Index pixel) const {
    Matrix<3> t3;
    GPUPROC_UNROLLED
    for (int e = 0; e < 9; ++e) t3.element[e] = planes[e * plane_pitch + pixel];
    return t3;
  }

  /// 0 for an invalid pixel.
  [[nodiscard]] GPUPROC_HOST_DEVICE int label_of(int seed, int of_nearest) const {
    const int label = centres.count > 0 ? of_nearest : seed % kAnisotropic;
    const int step = split ? 8 : 0;
    return seed == 0 ? 0 : label + (seed > kAnisotropic ? step : 0);
  }
};

// SeedKernel is launched as the kernels of teams are.
using gpuproc::run_on_cpu;
using gpuproc::run_on_cuda;

void run_on_cpu(const ClassifyKernel& kernel, ThreadPool& pool);
void run_on_cuda(const ClassifyKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc::polsar
