#pragma once

#include <array>

#include "kernels/series/images.hpp"

/// Phase linking, one ministack at a time (Ansari, De Zan and Bamler 2017 and 2018). A pixel's
/// covariance matrix lives only while its phases are found, and its sums run in an order that only
/// the window fixes.
namespace gpuproc::polsar {

/// The images that stand for all earlier ministacks: History's `whole` and `recent`.
constexpr int kCompressedImages = 2;
/// A matrix has a row for each lane of a GPU's warp.
constexpr int kLargestMinistack = 32 - kCompressedImages;

/// What a pixel takes from one ministack to the next. All zeros before the first.
struct History {
  /// Sums of its samples less their linked phases: of all, and with the latest weighing most. The
  /// first keeps the coherence that lasts, and the second that which fades.
  Complex64 whole;
  Complex64 recent;
  float compressed_dates;
  int datum;  ///< The date that its phases are against, plus 1; 0 while it has none.
  /// The number of dates at which the pixel is present. The next two sum its amplitudes and powers
  /// at those.
  float dates;
  float amplitudes;
  float powers;
  float pairs;  ///< The number of pairs of dates so far. `fit` sums their temporal coherences.
  float fit;
  float fewest_neighbours;
};

/// What the test of likeness needs of a pixel.
struct alignas(16) Likeness {
  float power;  ///< The mean over the ministack; 0 if it has none of the dates.
  int dates;
  int datum;
  float unit;  ///< On a GPU, its gathered samples are multiples of this power of two.
};

/// Some rows of a ministack's dates.
struct Ministack {
  Images<const float> samples;  ///< Complex, and NaN where they are missing.
  int first_date;
  int dates;
  int compressed;  ///< The images that come before the dates in a matrix: none, or both.
  Range rows;
  Index columns;
  History* history;  ///< This array and the next two also start at the first of `rows`.
  Likeness* likeness;
  float* gathered;  ///< Up to 2 * padded_images() floats for each pixel, as the device wants them.

  [[nodiscard]] GPUPROC_HOST_DEVICE int images() const { return compressed + dates; }
  [[nodiscard]] GPUPROC_HOST_DEVICE int padded_images() const { return images() <= 16 ? 16 : 32; }
  [[nodiscard]] GPUPROC_HOST_DEVICE Index pixel_at(Index row, Index column) const {
    return (row - rows.begin) * columns + column;
  }
};

/// Puts each pixel's images side by side, and measures its power.
struct GatherKernel {
  Ministack stack;
};

/// A cell is a block of `strides` pixels, and has the phases of the one at its centre.
struct LinkKernel {
  Ministack stack;
  Extent reach;
  Extent strides;
  Range cell_rows;
  /// Indexed by a number of dates: the ratio of two mean powers from which two pixels differ.
  std::array<float, kLargestMinistack + 1> unlike;
  bool uses_evd;
  bool is_last;  ///< The maps are written, and nothing is compressed.

  Range kept_rows;  ///< The rows of cells that belong to the output.
  Images<float> phase;
  float* temporal_coherence;
  float* neighbours;
  float* amplitude_dispersion;

  [[nodiscard]] GPUPROC_HOST_DEVICE Index cell_columns() const {
    return stack.columns / strides.columns;
  }
};

void run_on_cpu(const GatherKernel& kernel, ThreadPool& pool);
void run_on_cpu(const LinkKernel& kernel, ThreadPool& pool);
void run_on_cuda(const GatherKernel& kernel, CUstream_st* stream);
void run_on_cuda(const LinkKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc::polsar
