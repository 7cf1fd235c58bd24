#pragma once

#include "kernels/compiled/device/matrix.hpp"

namespace gpuproc::compiled {

/// Splits a transform into a large prime number of rows. A block takes neighbouring columns of one
/// pulse, counted on from gate to gate. Its warps gather their products in shared memory, and then
/// each finds one share of the rows.
template <Plan P, class Block>
class MatrixSplit {
 public:
  GPUPROC_FUSED MatrixSplit(const Job& job, const Block& block)
      : job_(job),
        block_(block),
        columns_(job.gates * P.length),
        pulse_(block.number / parts(columns_, kColumns)),
        first_(block.number % parts(columns_, kColumns) * kColumns + lane()) {}

  GPUPROC_FUSED void run() const {
    GPUPROC_UNROLL
    for (int t = 0; t < kTransforms; ++t) gather(t);
    block_.sync();
    Complex64 x[kTransforms][kCount];
    multiply_by_matrix<P.split_matrix()>(
        job_.tables.split + (P.bins + P.bins % 2), share(), [&](int t) { return cell(t, 0).first; },
        [&](int t, int j) { return cell(t, j); }, x);
    GPUPROC_UNROLL
    for (int t = 0; t < kTransforms; ++t) store(t, x[t]);
  }

 private:
  static constexpr int kTransforms = P.split_matrix().transforms;
  static constexpr int kShares = P.split_matrix().shares();
  static constexpr int kCount = 2 * P.split_matrix().bins();
  static constexpr int kColumns = matrix_columns(P);
  static constexpr Offset kStride = P.scratch_stride();

  [[nodiscard]] GPUPROC_FUSED int lane() const { return block_.thread % kColumnsPerBlock; }
  [[nodiscard]] GPUPROC_FUSED int share() const { return block_.thread / kColumnsPerBlock; }
  [[nodiscard]] GPUPROC_FUSED int column(int t) const { return first_ + t * kColumnsPerBlock; }
  [[nodiscard]] GPUPROC_FUSED Pair& cell(int t, int j) const {
    return reinterpret_cast<Pair*>(block_.cells)[j * kColumns + t * kColumnsPerBlock + lane()];
  }

  GPUPROC_FUSED void gather(int t) const {
    const int taken = column(t) < columns_ ? column(t) : 0;
    const int place = taken % P.length;
    const Complex64* samples =
        job_.samples + pulse_ * job_.sample_stride + job_.start_of(taken / P.length, P.samples);
    const Complex64* code = job_.codes + pulse_ * job_.code_stride;
    const auto product = [&](int j) {
      const int at = j * P.length + place;
      return at < P.samples ? load(samples + at) * load(code + at) : Complex64{0, 0};
    };
    // Value 0 has no partner: product(ways) is zero.
    GPUPROC_UNROLL
    for (int i = 0; i <= P.ways / 2 / kShares; ++i) {
      const int j = share() + i * kShares;
      if ((i + 1) * kShares <= P.ways / 2 + 1 || j <= P.ways / 2)
        cell(t, j) = even_and_odd(product(j), product(P.ways - j));
    }
  }

  GPUPROC_FUSED void store(int t, const Complex64 (&x)[kCount]) const {
    if (column(t) >= columns_) return;
    const int place = column(t) % P.length;
    const Offset gate = Offset{pulse_} * job_.gates + column(t) / P.length;
    Complex64* rows = job_.scratch + gate * P.ways * kStride + place;
    const Complex64* twiddles = job_.tables.split + place;
    GPUPROC_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const Offset row = matrix_bin<P.split_matrix()>(share(), i);
      if (row < P.ways) rows[row * kStride] = x[i] * load(twiddles + row * P.length);
    }
  }

  const Job& job_;
  const Block& block_;
  int columns_;  ///< In the pulse.
  int pulse_;
  int first_;
};

}  // namespace gpuproc::compiled
