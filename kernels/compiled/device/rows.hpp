#pragma once

#include "kernels/compiled/device/job.hpp"

// Offsets within a row are small, and 32-bit arithmetic is what shared memory takes.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)
namespace gpuproc::compiled {

using fused::dft;
using fused::for_constants;
using fused::twiddle;

/// One thread's part in transforming a block's rows for a run of pulses. A Block has `thread`,
/// `number`, `count`, `cells` and sync().
///
/// With a chirp, the passes then run backwards, each with its twiddles before its DFT. That is the
/// same forward transform, which on conjugated values serves as the inverse.
template <Plan P, class Block>
class RowRun {
 public:
  GPUPROC_FUSED RowRun(const Job& job, const Block& block, int group)
      : job_(job), block_(block), first_row_(group * P.rows) {}

  GPUPROC_FUSED void run(int begin, int end) {
    if constexpr (!P.split) {
      for (int row = block_.thread; row < P.rows; row += P.threads) {
        starts()[row] = job_.start_of(in_job(row) / P.ways, P.samples);
      }
      block_.sync();
    }
    GPUPROC_KEEP_LOOP
    for (pulse_ = begin; pulse_ < end; ++pulse_) {
      first_pass();
      prefetch_inputs(end);
      for_constants<1, kLast>(
          [&]<int Pass>(Constant<Pass> /*pass*/) { middle_pass<Pass, false>(); });
      block_.sync();
      if constexpr (P.chirp) {
        convolve();
        for_constants<1, kLast>(
            [&]<int Pass>(Constant<Pass> /*pass*/) { middle_pass<kLast - Pass, true>(); });
        block_.sync();
      }
      end_transform();
    }
    if constexpr (!(P.chirp && P.split)) add_sums();
  }

 private:
  static constexpr int kLast = P.last();
  static constexpr int kSumming = P.summing_pass();
  static constexpr int kSumRounds = P.rounds(kSumming);
  static constexpr int kSums = P.sums_per_task();
  static constexpr int kSummedPencils = P.rows * P.pencils(kSumming);
  static constexpr int kScratchStride = P.scratch_stride();
  static constexpr bool kHasMatrix = P.has_matrix();
  template <int Pass>
  using Values = Complex64[P.radix[Pass]];

  [[nodiscard]] GPUPROC_FUSED Offset* starts() const {
    return reinterpret_cast<Offset*>(block_.cells + P.rows * P.row_stride);
  }

  /// A row past the job's last repeats that one, and its result is dropped.
  [[nodiscard]] GPUPROC_FUSED bool exists(int row) const {
    return first_row_ + row < job_.gates * P.ways;
  }
  [[nodiscard]] GPUPROC_FUSED int in_job(int row) const {
    return exists(row) ? first_row_ + row : job_.gates * P.ways - 1;
  }

  [[nodiscard]] GPUPROC_FUSED Complex64* in_scratch(int pulse, int row) const {
    return job_.scratch + (Offset{pulse} * job_.gates * P.ways + in_job(row)) * kScratchStride;
  }

  template <int Pass>
  [[nodiscard]] GPUPROC_FUSED static Pencil pencil_of(int task) {
    constexpr PencilOrder kOrder = P.order(Pass);
    return kOrder[task];
  }

  template <int Pass>
  [[nodiscard]] GPUPROC_FUSED static bool is_task(int task) {
    constexpr int kTasks = P.tasks(Pass);
    return kTasks % P.threads == 0 || task < kTasks;
  }

  template <int Pass>
  [[nodiscard]] GPUPROC_FUSED Pair roots_of(Pencil pencil) const {
    constexpr int kFirst = P.first_root(Pass);
    return load(job_.tables.roots + kFirst + pencil.inner);
  }

  template <int Pass>
  GPUPROC_FUSED void read(Pencil pencil, Values<Pass>& x) const {
    constexpr int kStride = P.stride[Pass];
    GPUPROC_UNROLL
    for (int i = 0; i < Constant<P.radix[Pass]>::kValue; ++i) {
      x[i] = block_.cells[pencil.cell + i * kStride];
    }
  }

  template <int Pass>
  GPUPROC_FUSED void write(Pencil pencil, const Values<Pass>& x) const {
    constexpr int kStride = P.stride[Pass];
    GPUPROC_UNROLL
    for (int i = 0; i < Constant<P.radix[Pass]>::kValue; ++i) {
      block_.cells[pencil.cell + i * kStride] = x[i];
    }
  }

  GPUPROC_FUSED void load_inputs(Pencil pencil, Values<0>& x) const {
    constexpr int kSpan = P.span(0);
    if constexpr (P.split) {
      const Complex64* row = in_scratch(pulse_, pencil.row) + pencil.inner;
      GPUPROC_UNROLL
      for (int i = 0; i < P.length / kSpan; ++i) x[i] = row[i * kSpan];
    } else {
      const int in_codes = in_job(pencil.row) % P.ways * P.samples + pencil.inner;
      load_products<P.samples, kSpan>(
          job_.samples + pulse_ * job_.sample_stride + starts()[pencil.row] + pencil.inner,
          job_.codes + pulse_ * job_.code_stride + in_codes, pencil.inner, x);
    }
  }

  GPUPROC_FUSED void first_pass() const {
    GPUPROC_KEEP_LOOP
    for (int round = 0; round < Constant<P.rounds(0)>::kValue; ++round) {
      const int task = block_.thread + round * P.threads;
      const Pencil pencil = pencil_of<0>(task);
      Values<0> x;
      if (is_task<0>(task)) {
        const Pair roots = roots_of<0>(pencil);
        load_inputs(pencil, x);
        dft(x);
        twiddle(x, roots.first, roots.second);
      }
      // Only now must the pulse before have left the cells. With a chirp, this thread read them.
      if (round == 0 && !P.chirp) block_.sync();
      if (is_task<0>(task)) write<0>(pencil, x);
    }
  }

  /// Asks L2 for what comes later, so that no pass waits for device memory. Blocks that run
  /// together read much the same products, so each asks for a slice of them.
  GPUPROC_FUSED void prefetch_inputs(int end) const {
    constexpr int kLine = 16;
    constexpr int kSlices = 7;
    if constexpr (P.split) {
      if (pulse_ + 1 == end) return;
      const Complex64* first = in_scratch(pulse_ + 1, 0);
      const int count = (in_job(P.rows - 1) - first_row_ + 1) * kScratchStride;
      for (int j = block_.thread * kLine; j < count; j += P.threads * kLine) prefetch(first + j);
    } else {
      const int j = (block_.thread * kSlices + block_.number % kSlices) * kLine;
      if (pulse_ + 2 >= end || j >= P.samples) return;
      const Complex64* code = job_.codes + (pulse_ + 2) * job_.code_stride;
      prefetch(job_.samples + (pulse_ + 2) * job_.sample_stride +
               job_.start_of(in_job(0) / P.ways, P.samples) + j);
      prefetch(code + first_row_ % P.ways * P.samples + j);
    }
  }

  template <int Pass, bool Backwards>
  GPUPROC_FUSED void middle_pass() const {
    block_.sync();
    GPUPROC_KEEP_LOOP
    for (int task = block_.thread; task < Constant<P.tasks(Pass)>::kValue; task += P.threads) {
      const Pencil pencil = pencil_of<Pass>(task);
      const Pair roots = roots_of<Pass>(pencil);
      Values<Pass> x;
      read<Pass>(pencil, x);
      if constexpr (!Backwards) dft(x);
      twiddle(x, roots.first, roots.second);
      if constexpr (Backwards) dft(x);
      write<Pass>(pencil, x);
    }
  }

  GPUPROC_FUSED void convolve() const {
    constexpr int kPencils = P.pencils(kLast);
    GPUPROC_KEEP_LOOP
    for (int task = block_.thread; task < P.rows * kPencils; task += P.threads) {
      const Pencil pencil = pencil_of<kLast>(task);
      const Complex64* chirp = job_.tables.last_pass + (in_job(pencil.row) % P.ways * P.length +
                                                        task - pencil.row * kPencils);
      Values<kLast> x;
      read<kLast>(pencil, x);
      dft(x);
      GPUPROC_UNROLL
      for (int i = 0; i < P.length / kPencils; ++i) x[i] = conj(x[i] * load(chirp + i * kPencils));
      dft(x);
      write<kLast>(pencil, x);
    }
  }

  /// Sets x[2 i] and x[2 i + 1] to bin number i of the share, and to its mirror image.
  GPUPROC_FUSED void multiply_by_matrix(Pencil pencil, int share, Complex64 (&x)[kSums]) const {
    constexpr int kPrime = P.radix[kLast];
    const Complex64* cells = block_.cells + pencil.cell;
    const Pair* roots =
        reinterpret_cast<const Pair*>(job_.tables.last_pass) + share * (kPrime / 2 * kSums / 4);
    GPUPROC_UNROLL
    for (int i = 0; i < kSums; ++i) x[i] = i % 2 == 0 ? cells[0] : Complex64{0, 0};
    GPUPROC_KEEP_LOOP
    for (int j = 1; j <= kPrime / 2; ++j) {
      const Complex64 even = cells[j] + cells[kPrime - j];
      const Complex64 odd = cells[kPrime - j] - cells[j];
      GPUPROC_UNROLL
      for (int i = 0; i < kSums; i += 4) {
        const Pair pair = load(roots++);
        x[i] = x[i] + even * pair.first.re;
        x[i + 1] = x[i + 1] + odd * pair.first.im;
        x[i + 2] = x[i + 2] + even * pair.second.re;
        x[i + 3] = x[i + 3] + odd * pair.second.im;
      }
    }
    GPUPROC_UNROLL
    for (int i = 0; i < kSums; i += 2) fused::cross(x[i], x[i + 1], x[i], x[i + 1]);
  }

  GPUPROC_FUSED void end_transform() {
    GPUPROC_UNROLL
    for (int round = 0; round < kSumRounds; ++round) {
      const int task = block_.thread + round * P.threads;
      if (round + 1 == kSumRounds && !is_task<kSumming>(task)) break;
      const Pencil pencil = pencil_of<kSumming>(kHasMatrix ? task % kSummedPencils : task);
      const float weight = job_.weight(pulse_, in_job(pencil.row) / P.ways);
      Complex64 x[kHasMatrix ? kSums : P.radix[kSumming]];
      if constexpr (kHasMatrix) {
        multiply_by_matrix(pencil, task / kSummedPencils, x);
      } else {
        read<kSumming>(pencil, x);
        if constexpr (P.chirp) {
          const Pair roots = roots_of<0>(pencil);
          twiddle(x, roots.first, roots.second);
        }
        dft(x);
      }
      if constexpr (P.chirp && P.split) {
        constexpr int kSpan = P.span(0);
        Complex64* row = in_scratch(pulse_, pencil.row) + pencil.inner;
        if (!exists(pencil.row)) continue;
        GPUPROC_UNROLL
        for (int i = 0; i < P.length / kSpan; ++i) row[i * kSpan] = x[i];
      } else {
        GPUPROC_UNROLL
        for (int i = 0; i < kSums; ++i) sums_[round][i] += weight * power(x[i]);
      }
    }
  }

  /// The bin of a task's sum number i; `bins` or more if it has none.
  [[nodiscard]] GPUPROC_FUSED int bin_of(Pencil pencil, int share, int i) const {
    constexpr int kRadix = P.radix[kSumming];
    constexpr int kStep = P.length / kRadix;
    if constexpr (P.chirp) return pencil.inner + i * kStep;
    if constexpr (kHasMatrix) {
      const int k = (share * kSums + i) / 2;
      if (k > kRadix / 2) return P.bins;
      i = i % 2 == 0 ? k : kRadix - k;
    }
    return (pencil.bin + i * kStep) * P.ways + in_job(pencil.row) % P.ways;
  }

  GPUPROC_FUSED void add_sums() const {
    GPUPROC_UNROLL
    for (int round = 0; round < kSumRounds; ++round) {
      const int task = only_now(block_.thread + round * P.threads);
      const Pencil pencil = pencil_of<kSumming>(task % kSummedPencils);
      if (!is_task<kSumming>(task) || !exists(pencil.row)) continue;
      double* sums = job_.sums + Offset{in_job(pencil.row) / P.ways} * P.bins;
      GPUPROC_UNROLL
      for (int i = 0; i < kSums; ++i) {
        const int bin = bin_of(pencil, task / kSummedPencils, i);
        if (bin < P.bins) add_to(sums + bin, sums_[round][i]);
      }
    }
  }

  const Job& job_;
  const Block& block_;
  int first_row_;
  int pulse_ = 0;
  float sums_[kSumRounds][kSums] = {};
};

/// The blocks take groups of rows in waves, so that they read the same pulse at the same time. The
/// pulses of the groups that are left over are shared out evenly.
template <Plan P, class Block>
GPUPROC_FUSED void transform_rows(const Job& job, const Block& block) {
  const int groups = parts(job.gates * P.ways, P.rows);
  const int waves = groups / block.count;
  const Offset left_over = Offset{groups % block.count} * job.pulses;
  auto next = static_cast<int>(left_over * block.number / block.count);
  const auto stop = static_cast<int>(left_over * (block.number + 1) / block.count);
  GPUPROC_KEEP_LOOP
  for (int wave = 0; wave < waves || next < stop; ++wave) {
    int group = wave * block.count + block.number;
    int begin = 0;
    int end = job.pulses;
    if (wave >= waves) {
      group = waves * block.count + next / job.pulses;
      begin = next % job.pulses;
      if (begin + stop - next < end) end = begin + stop - next;
      next += end - begin;
    }
    RowRun<P, Block>(job, block, group).run(begin, end);
  }
}

}  // namespace gpuproc::compiled
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
