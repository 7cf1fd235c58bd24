#pragma once

#include "kernels/covariance/matrix.hpp"

/// A GPU unrolls the loops over columns, which are its registers. A CPU must keep those over lanes,
/// or it would not vectorise them.
#if defined(__CUDA_ARCH__)
#define GPUPROC_UNROLLED_ON_GPU _Pragma("unroll")
#define GPUPROC_ROLLED _Pragma("unroll 1")
#define GPUPROC_LANES
#elif defined(__CUDACC__)
#define GPUPROC_UNROLLED_ON_GPU
#define GPUPROC_ROLLED
#define GPUPROC_LANES
#else
#define GPUPROC_UNROLLED_ON_GPU _Pragma("GCC unroll 1")
#define GPUPROC_ROLLED
#define GPUPROC_LANES _Pragma("GCC unroll 4")
#endif

namespace gpuproc::polsar {

/// A Hermitian matrix whose rows are the lanes of a `Team`: the threads of a GPU's warp, or the
/// elements of a CPU's vectors. A team has
///
///     kSize, kLanes    the rows in all, and those that this thread holds
///     row(lane)        which row a lane is
///     sync()           makes what each member wrote to shared memory visible to all
///     sum(lanes)       the sum over all rows, the same for every member
template <class Team>
class Hermitian {
 public:
  static constexpr int kSize = Team::kSize;
  static constexpr int kLanes = Team::kLanes;
  using Lanes = float[kLanes];
  /// Two vectors in shared memory, which take turns so that one barrier a step is enough.
  using Lines = Complex64[2][kSize];

  GPUPROC_HOST_DEVICE Hermitian(const Team& team, Lines& lines) : team_(team), lines_(lines) {}

  /// Inverts in place by sweeps, which keep it Hermitian. False unless the matrix is positive
  /// definite. Each sweep turns the columns by one, so that the pivot's is always the first, and a
  /// GPU's registers need no index that varies.
  template <bool kIsComplex>
  GPUPROC_HOST_DEVICE bool invert() {
    for (int l = 0; l < kLanes; ++l) scale_[l] = 1;
    GPUPROC_ROLLED
    for (int pivot = 0; pivot < kSize; ++pivot) {
      Complex64* line = next_line();
      for (int l = 0; l < kLanes; ++l) {
        line[(team_.row(l) - pivot) & (kSize - 1)] = {re[0][l] * scale_[l],
                                                      kIsComplex ? -im[0][l] * scale_[l] : 0};
      }
      team_.sync();
      if (!(line[0].re > 0)) return false;
      sweep<kIsComplex>(pivot, line);
    }
    return true;
  }

  /// After invert(): one element of the inverse's real part.
  [[nodiscard]] GPUPROC_HOST_DEVICE float real_inverse(int l, int column) const {
    return -re[column][l] * scale_[l];
  }

  /// After invert(): y is the inverse times x.
  GPUPROC_HOST_DEVICE void solve(const Lanes& x_re, const Lanes& x_im, Lanes& y_re, Lanes& y_im) {
    const Complex64* x = share(x_re, x_im);
    for (int l = 0; l < kLanes; ++l) y_re[l] = y_im[l] = 0;
    GPUPROC_UNROLLED_ON_GPU
    for (int j = 0; j < kSize; ++j) {
      const Complex64 factor = x[j];
      GPUPROC_LANES
      for (int l = 0; l < kLanes; ++l) {
        y_re[l] = y_re[l] - re[j][l] * factor.re + im[j][l] * factor.im;
        y_im[l] = y_im[l] - re[j][l] * factor.im - im[j][l] * factor.re;
      }
    }
    for (int l = 0; l < kLanes; ++l) {
      y_re[l] *= scale_[l];
      y_im[l] *= scale_[l];
    }
  }

  /// A vector for all members to read, until the next but one.
  GPUPROC_HOST_DEVICE const Complex64* share(const Lanes& x_re, const Lanes& x_im) {
    Complex64* line = next_line();
    for (int l = 0; l < kLanes; ++l) line[team_.row(l)] = {x_re[l], x_im[l]};
    team_.sync();
    return line;
  }

  alignas(kLanes > 1 ? 64 : 4) Lanes re[kSize];  ///< Stored column by column.
  Lanes im[kSize];

 private:
  GPUPROC_HOST_DEVICE Complex64* next_line() {
    turn_ ^= 1;
    return lines_[turn_];
  }

  /// `line` is the pivot's row. That row is not divided, but remembers its scale.
  template <bool kIsComplex>
  GPUPROC_HOST_DEVICE void sweep(int pivot, const Complex64* line) {
    const float inverse = 1 / line[0].re;
    Lanes f_re;
    Lanes f_im;
    for (int l = 0; l < kLanes; ++l) {
      const float factor = team_.row(l) == pivot ? 0 : inverse;
      f_re[l] = re[0][l] * factor;
      f_im[l] = kIsComplex ? im[0][l] * factor : 0;
    }
    GPUPROC_UNROLLED_ON_GPU
    for (int j = 1; j < kSize; ++j) {
      const Complex64 p = line[j];
      GPUPROC_LANES
      for (int l = 0; l < kLanes; ++l) {
        if constexpr (kIsComplex) {
          re[j - 1][l] = re[j][l] - f_re[l] * p.re + f_im[l] * p.im;
          im[j - 1][l] = im[j][l] - f_re[l] * p.im - f_im[l] * p.re;
        } else {
          re[j - 1][l] = re[j][l] - f_re[l] * p.re;
        }
      }
    }
    for (int l = 0; l < kLanes; ++l) {
      const bool is_pivot = team_.row(l) == pivot;
      re[kSize - 1][l] = is_pivot ? -1 : f_re[l];
      im[kSize - 1][l] = f_im[l];
      scale_[l] = is_pivot ? inverse : scale_[l];
    }
  }

  Team team_;
  Lines& lines_;
  int turn_ = 0;
  Lanes scale_;
};

}  // namespace gpuproc::polsar
