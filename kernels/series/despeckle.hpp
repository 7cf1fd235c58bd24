#pragma once

#include "kernels/covariance/kernel.hpp"
#include "kernels/series/images.hpp"

/// The multitemporal filter of Quegan and Yu (2001), for one channel.
namespace gpuproc::polsar {

/// One date's pixels over their local means. NaN where either is missing.
struct RatioKernel {
  static constexpr Index kRun = 512;

  PlaneRows powers;
  int plane;
  Range rows;
  Index columns;
  const float* means;  ///< This and the next are dense.
  float* ratios;

  [[nodiscard]] GPUPROC_HOST_DEVICE Extent cells() const {
    return {rows.size(), divide_up(columns, kRun)};
  }
  [[nodiscard]] static Index cell_work() { return kRun; }

  GPUPROC_HOST_DEVICE void operator()(Index row, Index run, const auto& team) const {
    const float* own = powers.at(plane, rows.begin + row);
    team.each(piece({0, columns}, kRun, run), [&](Index column) {
      const float mean = means[row * columns + column];
      ratios[row * columns + column] = own[column] / (mean > 0 ? mean : kNaN);
    });
  }
};

/// Each date's local mean, times the mean ratio of the dates that the pixel has.
struct DespeckleKernel : PixelRuns {
  Index dates;
  Images<const float> means;
  Images<const float> ratios;
  Images<float> scratch;  ///< Two images.
  Images<float> filtered;

  GPUPROC_HOST_DEVICE void operator()(Index /*row*/, Index cell, const auto& team) const {
    float* sum = scratch[0];
    float* count = scratch[1];
    team.each(run(cell), [&](Index i) { sum[i] = count[i] = 0; });
    for (Index date = 0; date < dates; ++date) {
      team.each(run(cell), [&](Index i) {
        const float ratio = ratios[date][i];
        const bool is_present = ratio < std::numeric_limits<float>::infinity();
        sum[i] += is_present ? ratio : 0;
        count[i] += is_present ? 1 : 0;
      });
    }
    team.each(run(cell), [&](Index i) { sum[i] /= count[i]; });
    for (Index date = 0; date < dates; ++date)
      team.each(run(cell), [&](Index i) { filtered[date][i] = means[date][i] * sum[i]; });
  }
};

}  // namespace gpuproc::polsar
