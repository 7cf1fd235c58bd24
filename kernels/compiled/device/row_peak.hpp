#pragma once

#include "kernels/fused/terms.hpp"

namespace gpuproc::compiled {

/// The strongest of a transform's bins, and the sum of all their powers. Many threads can add their
/// shares to one that starts as zeros.
struct RowPeak {
  /// It orders as the power does, and of equal powers the first bin has the greatest.
  unsigned long long key = 0;  // NOLINT(google-runtime-int): CUDA's atomics take this type.
  double sum = 0;

  [[nodiscard]] GPUPROC_FUSED static RowPeak of(float power, int bin, double sum) {
    const auto bits = __builtin_bit_cast(unsigned, power);
    return {decltype(key){bits & 0x7fffffffU} << 32 | ~static_cast<unsigned>(bin), sum};
  }
  [[nodiscard]] GPUPROC_FUSED float power() const {
    return __builtin_bit_cast(float, static_cast<unsigned>(key >> 32));
  }
  [[nodiscard]] GPUPROC_FUSED int bin() const { return static_cast<int>(~key); }
};

/// Neighbouring lanes of a warp that each have a share of the same row.
struct LanesOfRow {
  unsigned calling;  ///< All the lanes that make the call, whatever their rows.
  int lane;
  int before;  ///< The row's shares before this lane's, also in other warps,
  int after;   ///< and those after it.
};

#ifdef __CUDA_ARCH__
GPUPROC_FUSED void add_share(RowPeak* row, float power, int bin, float sum, LanesOfRow lanes) {
  RowPeak own = RowPeak::of(power, bin, 0);
  GPUPROC_UNROLL
  for (int distance = 1; distance < 32; distance *= 2) {
    const auto key = __shfl_down_sync(lanes.calling, own.key, distance);
    const float more = __shfl_down_sync(lanes.calling, sum, distance);
    if (distance > lanes.after || lanes.lane + distance >= 32) continue;
    own.key = key > own.key ? key : own.key;
    sum += more;
  }
  if (row == nullptr || (lanes.lane > 0 && lanes.before > 0)) return;
  atomicMax(&row->key, own.key);
  atomicAdd(&row->sum, double{sum});
}
#else
/// Tests run the kernels on the host, and define this.
void add_share(RowPeak* row, float power, int bin, float sum, LanesOfRow lanes);
#endif

}  // namespace gpuproc::compiled
