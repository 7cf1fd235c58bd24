#pragma once

#include "kernels/compiled/device/code_layout.hpp"
#include "kernels/fused/butterfly.hpp"

/// Spectrum kernels for any length, which NVRTC compiles for one Plan when a job needs them. The
/// files in this folder therefore use no standard library. Tests run them on the host.
namespace gpuproc::compiled {

using fused::Dft;
using Offset = decltype(static_cast<char*>(nullptr) - static_cast<char*>(nullptr));

constexpr int kMostPasses = 4;
/// The DFT of a larger prime does not fit in registers, and is a product with a matrix.
constexpr int kLargestPrime = 61;
/// The columns and the gates of a block that splits transforms.
constexpr int kColumnsPerBlock = 32;
constexpr int kGatesPerBlock = 4;
constexpr int kColumnThreads = kColumnsPerBlock * kGatesPerBlock;

/// The values that one DFT of a pass takes.
struct Pencil {
  int row;
  int number;  ///< The pencil's number in its row.
  int cell;    ///< The place of the pencil's first value in the block's shared memory.
  int inner;   ///< The pencil's place in the part of the row that earlier passes left to transform.
  int bin;     ///< What those passes have found of its frequencies.
};

/// A pencil's number has a digit for each other pass, and then its row.
struct PencilOrder {
  struct Digit {
    int radix = 1;
    int cells = 0;  ///< What a unit of the digit adds to the Pencil, as do the rest.
    int inner = 0;
    int bins = 0;
  };
  int rows;
  int pencils;  ///< The pencils in a row.
  int row_stride;
  Digit digits[kMostPasses - 1] = {};

  [[nodiscard]] GPUPROC_FUSED Pencil operator[](unsigned number) const {
    const int row = rows == 1 ? 0 : static_cast<int>(number / pencils);
    number -= row * pencils;
    Pencil pencil{row, static_cast<int>(number), row * row_stride, 0, 0};
    int left = pencils;
    GPUPROC_UNROLL
    for (int i = 0; i < kMostPasses - 1; ++i) {
      if (left == 1) break;
      left /= digits[i].radix;
      const auto value = static_cast<int>(left == 1 ? number : number % digits[i].radix);
      number /= digits[i].radix;
      pencil.cell += value * digits[i].cells;
      pencil.inner += value * digits[i].inner;
      pencil.bin += value * digits[i].bins;
    }
    return pencil;
  }
};

/// A prime's DFT as a product with a matrix. It is done in shares, each of which finds bins()
/// frequencies and their mirror images.
struct Matrix {
  int prime;
  int transforms;  ///< A thread takes this many at once, with one load of the matrix.

  [[nodiscard]] GPUPROC_FUSED constexpr int shares() const {
    return parts(prime / 2 + 1, transforms <= 2 ? 12 : 24 / transforms);
  }
  [[nodiscard]] GPUPROC_FUSED constexpr int bins() const {
    return parts(prime / 2 + 1, 2 * shares()) * 2;
  }
};

/// What becomes of the powers of a transform's bins. A plan for peaks has no chirp or matrix.
enum class Yield {
  sums,         ///< They are summed over the pulses.
  pulse_peaks,  ///< Each pulse of each gate has a RowPeak.
  /// Each gate has one RowPeak. Its bins count on from pulse to pulse, and its sum is the first's.
  gate_peaks
};

/// A transform is cut into `ways` rows, of which row r yields the frequencies r + ways * k. A block
/// transforms some rows in place in shared memory, in passes.
///
/// Templates take a plan by reference, as NVRTC 12.0 aborts on one that is taken by value.
struct Plan {
  int bins = 0;
  int samples = 0;        ///< The products; zeros follow them.
  bool weighted = false;  ///< Each gate has a weight for each pulse.
  Yield yield = Yield::sums;
  /// The transform is Bluestein's convolution with a chirp, whose length is free to be smooth.
  bool chirp = false;
  int ways = 1;
  /// A kernel of its own makes the rows, in scratch memory. Otherwise each reads all products.
  bool split = false;
  int length = 0;  ///< The number of points in a row.
  int passes = 0;
  int radix[kMostPasses] = {};

  int rows = 1;  ///< The rows in a layer. A block's threads share them out.
  /// A thread takes the same pencil in each layer, for neighbouring gates. It then loads the code,
  /// and makes its twiddles, only once.
  int layers = 1;
  /// A thread loads this many of a first-pass DFT's columns while it works on the DFT before.
  int ahead = 0;
  /// Between two pulses, a thread does this many eighths of a DFT before it waits for the others.
  int early_eighths = 0;
  bool unrolled = false;     ///< The rounds of the pass that sums.
  bool paired_code = false;  ///< See CodeLayout.
  int threads = 0;
  int blocks = 1;  ///< The blocks on one multiprocessor.

  // These are chosen so that neighbouring threads use different banks of shared memory.
  int stride[kMostPasses] = {};
  int row_stride = 0;
  bool by_frequency[kMostPasses] = {};  ///< The pencils' order; otherwise it is that of the cells.

  [[nodiscard]] GPUPROC_FUSED constexpr int last() const { return passes - 1; }
  /// With a chirp, the passes run forwards and then backwards.
  [[nodiscard]] GPUPROC_FUSED constexpr int directions() const { return chirp ? 2 : 1; }
  [[nodiscard]] GPUPROC_FUSED constexpr int pencils(int pass) const { return length / radix[pass]; }

  /// Where `ways` divides a transform, each of its rows can be a chirp transform of its own.
  /// Otherwise the rows are those of one long convolution, and a third kernel joins them again.
  [[nodiscard]] GPUPROC_FUSED constexpr bool chirps_each_row() const {
    return chirp && bins % ways == 0 && (!split || length >= 2 * (bins / ways) - 1);
  }
  [[nodiscard]] GPUPROC_FUSED constexpr bool joins() const { return chirp && !chirps_each_row(); }
  /// The frequencies that a row yields, and the values that a split gives it.
  [[nodiscard]] GPUPROC_FUSED constexpr int row_bins() const {
    return chirps_each_row() ? bins / ways : length;
  }

  /// The first pass's DFT begins with this many smaller ones.
  [[nodiscard]] GPUPROC_FUSED constexpr int columns() const {
    return parts(radix[0], fused::first_factor(radix[0]));
  }

  /// The values that a first-pass DFT loads: fewer than its radix if zeros follow, and more if the
  /// row is folded.
  [[nodiscard]] GPUPROC_FUSED constexpr int first_values() const {
    return parts(split ? row_bins() : samples, span(0));
  }

  /// The DFTs that its kernels take. dft_assembly.cpp must list any new one.
  [[nodiscard]] GPUPROC_FUSED constexpr Dft first_dft() const {
    if (first_values() > radix[0]) return {radix[0], radix[0], radix[0]};
    return {radix[0], split ? radix[0] : 0, first_values()};
  }
  /// The DFT of a pass after the first. Its factors are the twiddles, unless those are applied
  /// after it, as they are before a matrix.
  [[nodiscard]] GPUPROC_FUSED constexpr Dft later_dft(int pass) const {
    return {radix[pass], has_matrix() ? radix[pass] : 1, radix[pass]};
  }
  [[nodiscard]] GPUPROC_FUSED constexpr Dft convolving_dft() const {
    return {radix[last()], 0, radix[last()]};
  }
  [[nodiscard]] GPUPROC_FUSED constexpr Dft splitting_dft() const { return {ways, ways, ways}; }
  [[nodiscard]] GPUPROC_FUSED constexpr Dft joining_dft() const { return {ways, 1, ways}; }

  /// The samples between two values of a pencil, which is also its number of twiddle roots.
  [[nodiscard]] GPUPROC_FUSED constexpr int span(int pass) const {
    int left = length;
    for (int before = 0; before <= pass; ++before) left /= radix[before];
    return left;
  }

  /// A pass's twiddles can follow its DFT, with a root for each Pencil::inner. This is where those
  /// start in their table; the roots that split follow the last pass's.
  [[nodiscard]] GPUPROC_FUSED constexpr int first_inner_root(int pass) const {
    return pass == 0 ? 0 : first_inner_root(pass - 1) + span(pass - 1);
  }

  /// The twiddles can instead come before the next DFT, which is cheaper, with a root for each
  /// Pencil::bin. In the last pass, those are in the order of Pencil::number.
  [[nodiscard]] GPUPROC_FUSED constexpr int bins_before(int pass) const {
    return pencils(pass) / span(pass);
  }
  [[nodiscard]] GPUPROC_FUSED constexpr int first_bin_root(int pass) const {
    return pass == 0 ? first_inner_root(passes) + (split ? row_bins() : 0)
                     : first_bin_root(pass - 1) + bins_before(pass - 1);
  }

  [[nodiscard]] GPUPROC_FUSED constexpr PencilOrder order(int pass) const {
    PencilOrder made{.rows = rows, .pencils = pencils(pass), .row_stride = row_stride};
    PencilOrder::Digit* digit = made.digits;
    for (int i = 0; i < passes; ++i) {
      const int other = by_frequency[pass] ? i : last() - i;
      if (other == pass) continue;
      *digit++ = {.radix = radix[other],
                  .cells = stride[other],
                  .inner = other > pass ? span(other) : 0,
                  .bins = other < pass ? bins_before(other) : 0};
    }
    return made;
  }

  /// Where the last pass is a product with a matrix, each of a pencil's shares is a task.
  [[nodiscard]] GPUPROC_FUSED constexpr bool has_matrix() const {
    return fused::largest_prime_factor(radix[last()]) > kLargestPrime;
  }
  [[nodiscard]] GPUPROC_FUSED constexpr Matrix matrix() const { return {radix[last()], layers}; }
  [[nodiscard]] GPUPROC_FUSED constexpr int matrix_shares() const {
    return has_matrix() ? matrix().shares() : 1;
  }

  /// What a block's threads share out in a pass, and how many turns that takes them.
  [[nodiscard]] GPUPROC_FUSED constexpr int tasks(int pass) const {
    return rows * pencils(pass) * (pass == last() ? matrix_shares() : 1);
  }
  [[nodiscard]] GPUPROC_FUSED constexpr int rounds(int pass) const {
    return parts(tasks(pass), threads);
  }

  /// The pass that ends a transform, and the powers that each of its tasks sums.
  [[nodiscard]] GPUPROC_FUSED constexpr int summing_pass() const { return chirp ? 0 : last(); }
  [[nodiscard]] GPUPROC_FUSED constexpr int sums_per_task() const {
    if (chirp) return joins() ? 1 : parts(row_bins(), span(0));
    return has_matrix() ? 2 * matrix().bins() : radix[last()];
  }

  /// A group is the rows that a block has at one time.
  [[nodiscard]] GPUPROC_FUSED constexpr int groups(int gates) const {
    return parts(parts(gates, layers) * ways, rows);
  }

  /// Rows in scratch memory start on cache lines.
  [[nodiscard]] GPUPROC_FUSED constexpr int scratch_stride() const {
    return parts(row_bins(), 16) * 16;
  }
  /// Rows that read all products each have a code of their own, which holds their twiddles.
  [[nodiscard]] GPUPROC_FUSED constexpr int codes_per_pulse() const { return split ? 1 : ways; }
  [[nodiscard]] GPUPROC_FUSED constexpr CodeLayout code() const {
    return {paired_code, samples, span(0), columns()};
  }
  [[nodiscard]] GPUPROC_FUSED constexpr int code_values() const {
    return codes_per_pulse() * code().size();
  }
  [[nodiscard]] GPUPROC_FUSED constexpr int layer_stride() const { return rows * row_stride; }
  /// The cells, where each row's samples start, and a barrier.
  [[nodiscard]] GPUPROC_FUSED constexpr int shared_bytes() const {
    return (layers * rows * (row_stride + 1) + 1) * 8;
  }
};

}  // namespace gpuproc::compiled
