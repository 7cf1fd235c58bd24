#pragma once

#include "kernels/fused/butterfly.hpp"

// Offsets within a cube are small, and 32-bit arithmetic is what shared memory takes.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)
namespace gpuproc::fused {

/// An FFT of length R * M * R, in place in a cube of shared memory, in three passes.
///
/// The first and the last pass have the same radix, and run along opposite edges of the cube.
/// The R cells that a thread empties in one transform's last pass are therefore just those that it
/// can fill in the next one's first pass, with the two edges swapping roles (`flipped`). No barrier
/// stands between the two, so one warp's loads overlap another's arithmetic.
///
/// Pencil t of a pass takes the samples t + kPencils * i, and yields the frequencies t + kPencils *
/// i.
template <int R, int M>
struct Cube {
  static constexpr int kRadix = R;
  static constexpr int kLength = R * M * R;
  static constexpr int kPencils = R * M;
  static constexpr int kMiddlePencils = M > 1 ? R* R : 0;

  /// One more than a multiple of the 16 eight-byte banks, so that neighbouring pencils fall in
  /// neighbouring banks whichever way the cube is flipped.
  static constexpr int kPlane = (kPencils + 14) / 16 * 16 + 1;
  static constexpr int kCells = R * kPlane;

  /// The twiddle table: M rows for the last pass, then each pencil's root for the first.
  static constexpr int kTwiddleRow = R + R % 2;  // Even, for 16-byte loads.
  static constexpr int kTwiddles = M * kTwiddleRow + kPencils;

  /// Entry `index` of the table is exp(-2 pi i exponent / kLength).
  GPUPROC_FUSED static int twiddle_exponent(int index) {
    if (index >= M * kTwiddleRow) return index - M * kTwiddleRow;
    return R * (index / kTwiddleRow) * (index % kTwiddleRow);
  }

  /// The R cells of one pencil of the first or last pass.
  struct Pencil {
    Complex64* first;
    int stride;
  };

  GPUPROC_FUSED static Pencil pencil(Complex64* cells, int t, bool flipped) {
    return flipped ? Pencil{cells + t % R * kPlane + t / R * R, 1} : Pencil{cells + t, kPlane};
  }

  /// Transforms pencil t's samples `x` into `pencil`.
  GPUPROC_FUSED static void first_pass(Complex64 (&x)[R], int t, const Complex64* twiddles,
                                       Pencil pencil) {
    dft(x);
    const Complex64 root = twiddles[M * kTwiddleRow + t];
    twiddle(x, root, (root * root) * (root * root));
    GPUPROC_UNROLL
    for (int k = 0; k < R; ++k) pencil.first[k * pencil.stride] = x[k];
  }

  GPUPROC_FUSED static void middle_pass(Complex64* cells, int u) {
    if constexpr (M > 1) {
      Complex64* first = cells + u / R * kPlane + u % R;
      Complex64 x[M];
      GPUPROC_UNROLL
      for (int i = 0; i < M; ++i) x[i] = first[i * R];
      dft(x);
      GPUPROC_UNROLL
      for (int i = 0; i < M; ++i) first[i * R] = x[i];
    }
  }

  GPUPROC_FUSED static void read(Pencil pencil, Complex64 (&x)[R]) {
    GPUPROC_UNROLL
    for (int i = 0; i < R; ++i) x[i] = pencil.first[i * pencil.stride];
  }

  /// Turns pencil t, read flipped against the first pass, into its frequencies.
  GPUPROC_FUSED static void last_pass(Complex64 (&x)[R], int t, const Complex64* twiddles) {
    if constexpr (M > 1) {
      const auto* row = static_cast<const Complex64*>(
          __builtin_assume_aligned(twiddles + t / R * kTwiddleRow, 16));
      Complex64 factors[R];
      GPUPROC_UNROLL
      for (int i = 0; i < R; ++i) factors[i] = row[i];
      dft_of_products<1, R>(x, factors);
    } else {
      dft(x);
    }
  }
};

}  // namespace gpuproc::fused
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
