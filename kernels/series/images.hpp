#pragma once

#include "kernels/common/team.hpp"

namespace gpuproc::polsar {

// So that launch() finds them for the team kernels of this namespace.
using gpuproc::run_on_cpu;
using gpuproc::run_on_cuda;

/// Dense images of one size, such as those of a series' dates.
template <class T>
struct Images {
  T* data;
  Index pitch;  ///< The elements from one image to the next.

  [[nodiscard]] GPUPROC_HOST_DEVICE T* operator[](Index image) const {
    return data + image * pitch;
  }
};

/// The base of a team kernel that takes each pixel of such images by itself.
struct PixelRuns {
  static constexpr Index kRun = 256;

  Index pixels;
  Index work_of_pixel = 1;

  [[nodiscard]] GPUPROC_HOST_DEVICE Extent cells() const { return {1, divide_up(pixels, kRun)}; }
  [[nodiscard]] Index cell_work() const { return kRun * work_of_pixel; }
  [[nodiscard]] GPUPROC_HOST_DEVICE Range run(Index cell) const {
    return piece({0, pixels}, kRun, cell);
  }
};

}  // namespace gpuproc::polsar
