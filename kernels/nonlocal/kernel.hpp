#pragma once

#include "kernels/covariance/kernel.hpp"

namespace gpuproc::polsar {

constexpr int kLargestPatch = 9;
/// The rows that a block of a GPU filters, with the usual patch.
constexpr Index kGpuTileRows = 46;
/// A pixel's surroundings are the ring at this distance, beyond a point target's main lobe.
constexpr int kSurroundings = 2;

/// Non-local means with the Wishart pretest (Chen et al. 2011), for any kind of matrix but C4.
/// A pixel's neighbours are summed in one order, so the bits do not depend on chunks.
struct NonLocalKernel {
  PlaneRows cells;  ///< The `rows` and their margins. Invalid pixels are zeros or NaN.
  PlaneRows filtered;
  MatrixKind kind;
  Extent image;
  Range rows;
  int search_reach;
  int patch_reach;
  float limit;
  /// A pixel whose span is this many times that of its surroundings is a point target, and is left
  /// alone: it would be only one term of its patch, too few to keep it from being smeared. 0 for
  /// none.
  float contrast;
  /// Room for a copy of the cells with invalid pixels all around, so that no loop tests bounds.
  /// Each device arranges it in its own way.
  float* padded;

  [[nodiscard]] GPUPROC_HOST_DEVICE int margin() const { return search_reach + patch_reach; }

  /// The rows of `cells` that it needs on each side.
  [[nodiscard]] int cell_margin() const { return margin() + (contrast > 0 ? kSurroundings : 0); }

  /// The last tiles reach past the image.
  [[nodiscard]] GPUPROC_HOST_DEVICE Extent padded_size() const {
    const int margins = 2 * margin();
    return {rows.size() + margins + 16, round_up(image.columns + margins + 64, 32)};
  }

  /// An odd number of cache lines, so that the planes do not all fall in one cache set.
  [[nodiscard]] GPUPROC_HOST_DEVICE Index padded_pitch() const {
    return capped_product(padded_size().rows, padded_size().columns) + 16;
  }

  [[nodiscard]] Index padded_floats() const {
    return capped_product(padded_pitch(), round_up(elements_of(kind) + 1, 4));
  }
};

void run_on_cpu(const NonLocalKernel& kernel, ThreadPool& pool);
void run_on_cuda(const NonLocalKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc::polsar
