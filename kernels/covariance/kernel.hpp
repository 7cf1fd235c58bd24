#pragma once

#include "kernels/common/geometry.hpp"
#include "kernels/covariance/pixels.hpp"

/// Every sum runs in an order that only the pixel's own place in the image fixes, and none is a
/// running sum. So the bits do not depend on chunks, and a bright target harms no neighbour.
namespace gpuproc::polsar {

/// Image rows with a plane for each matrix element. They wrap around after `capacity` rows.
struct PlaneRows {
  float* data;
  Index plane_pitch;
  Index row_pitch;
  Index capacity;
  Index base_row;  ///< The row in place 0. Rows in use are less than two capacities past it.

  [[nodiscard]] GPUPROC_HOST_DEVICE float* at(int plane, Index row) const {
    const Index place = row - base_row;
    return data + plane * plane_pitch + (place < capacity ? place : place - capacity) * row_pitch;
  }
};

enum class InvalidPixels {
  kept,    ///< Nothing is averaged.
  to_nan,  ///< Left out; a cell without a valid pixel is NaN.
  /// As to_nan, but with zero for NaN, and a last plane holds the span. Filters take this form.
  to_zero
};

/// The mean matrix of each block of `looks` pixels.
struct LookKernel {
  Pixels pixels;  ///< Dense, and of whole blocks only.
  Extent looks;
  Range rows;
  Index columns;
  InvalidPixels invalid;
  PlaneRows cells;
  float share_of_one = 0;  ///< If set, a last plane gets this times the number of valid pixels.
};

constexpr int kLongestReach = 127;
/// A filter may read this many columns past the reach of the last one.
constexpr int kFilterOverrun = 32;

/// What both filters take. Outside the image, the rows of `cells` hold zeros.
struct Filtering {
  PlaneRows cells;
  PlaneRows filtered;
  int elements;
  Extent image;
  Range rows;

  /// The rows of the image that are within `reach` of `row`.
  [[nodiscard]] GPUPROC_HOST_DEVICE Range rows_around(Index row, Index reach) const {
    return {row < reach ? 0 : row - reach, row + reach < image.rows ? row + reach + 1 : image.rows};
  }
};

struct BoxcarKernel : Filtering {
  /// The distance from the window's centre to its edge; in columns, at most kLongestReach.
  Extent reach;
  /// If set, a last plane gets this times the number of valid pixels, as with looks.
  float share_of_one = 0;
};

/// The half of its window that refined Lee averages: that which is more like the centre, as in the
/// paper, or the darker one, as in PolSARpro.
enum class LeeSide { nearer, darker };

struct RefinedLeeKernel : Filtering {
  int reach;               ///< 2 to 5.
  float speckle_variance;  ///< One over the number of looks.
  LeeSide side = LeeSide::nearer;
};

/// Writes matrices in an output format.
struct StoreKernel {
  Pixels pixels;
  Index count;
  float* output;
  bool full;            ///< All n x n complex values of one pixel after another;
  Placement placement;  ///< or else each element in this place.
};

void run_on_cpu(const LookKernel& kernel, ThreadPool& pool);
void run_on_cpu(const BoxcarKernel& kernel, ThreadPool& pool);
void run_on_cpu(const RefinedLeeKernel& kernel, ThreadPool& pool);
void run_on_cpu(const StoreKernel& kernel, ThreadPool& pool);
void run_on_cuda(const LookKernel& kernel, CUstream_st* stream);
void run_on_cuda(const BoxcarKernel& kernel, CUstream_st* stream);
void run_on_cuda(const RefinedLeeKernel& kernel, CUstream_st* stream);
void run_on_cuda(const StoreKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc::polsar
