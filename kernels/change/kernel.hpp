#pragma once

#include <cstdint>

#include "kernels/common/geometry.hpp"
#include "kernels/covariance/matrix.hpp"
#include "kernels/series/images.hpp"

namespace gpuproc::polsar {

constexpr std::uint8_t kUnknownChange = 255;
/// Packed, the flags leave a byte's last bit free, so that kUnknownChange stays distinct.
constexpr int kFlagsInByte = 7;
/// The entries of a table of p-values: for all dates, and for each smaller number of them.
constexpr int kTailEntries = 1024;
constexpr int kShortTailEntries = 64;

/// The omnibus test, and the search for the dates of changes (Conradsen, Nielsen and Skriver 2016).
/// A test's statistic is minus the logarithm of its likelihood ratio, over the number of looks.
/// A pixel leaves out the dates at which it is invalid or singular.
struct ChangeKernel {
  const float* stack;  ///< For each date, a plane for each element and perhaps one of shares.
  Index date_pitch;
  Index plane_pitch;
  MatrixKind kind;  ///< Any kind but C4.
  int dates;
  Extent size;
  /// If set, the last plane is the share of the looks that a pixel really has, as at an edge.
  bool has_shares;
  /// If not null, a plane of each pixel's speckle variance over the typical one, which divides its
  /// share.
  const float* relative_variance;
  float least_share;  ///< With less, its matrix is singular.
  float lost_share;   ///< What the statistic's small-sample correction takes from a share.
  /// Two tables, indexed by a number of dates: the statistic from which those dates differ, and the
  /// statistic from which the last of them differs from the others.
  const float* all_differ;
  const float* last_differs;
  /// For n dates, the table of ln p starts at entry n * kShortTailEntries. It is for statistics
  /// whose roots rise from tail_start[n] in even steps of 1 / tail_scale[n].
  const float* tail;
  const float* tail_start;
  const float* tail_scale;

  float* p_value;
  float* first_change;
  float* last_change;
  float* change_count;
  Images<std::uint8_t> changed;  ///< A plane for each interval.
  std::uint8_t* packed;          ///< If not null, the same as (row, byte, column).
  /// This and the next compare a change with the mean of the dates since the last one.
  float* largest_step;
  Images<std::uint8_t> direction;
};

void run_on_cpu(const ChangeKernel& kernel, ThreadPool& pool);
void run_on_cuda(const ChangeKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc::polsar
