#pragma once

#include "kernels/compiled/device/group.hpp"
#include "kernels/compiled/device/matrix.hpp"

// Offsets within a row are small, and 32-bit arithmetic is what shared memory takes.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)
namespace gpuproc::compiled {

using fused::for_constants;

/// One thread's part in transforming a group for a run of pulses. A Block has `thread`, `number`,
/// `count`, `slice`, `cells`, and a barrier: sync(), or arrive() and later wait().
///
/// With a chirp, the passes then run backwards, each with its twiddles before its DFT. That is the
/// same forward transform, which on conjugated values serves as the inverse.
///
/// The sums and peaks are members of this class on purpose. In an object that referred to `group_`,
/// they made the kernels four times slower.
template <const Plan& P, class Block>
class RowRun {
 public:
  GPUPROC_FUSED RowRun(const Job& job, const Block& block, int group, int end)
      : job_(job), block_(block), group_(job, group), end_(end) {}

  GPUPROC_FUSED void run(int begin) {
    // Counted from the first row's, so that a block of one row need not wait to look it up.
    const Offset first = group_.start(0, 0);
    for (int i = block_.thread; i < P.rows * P.layers; i += P.threads) {
      starts()[i] = group_.start(i / P.layers, i % P.layers) - first;
    }
    block_.sync();
    now_ = group_.inputs(begin);
    now_.samples += first;
    load_ahead(now_, pencil_of<0>(clamped<0>(block_.thread)));
    GPUPROC_KEEP_LOOP
    for (pulse_ = begin; pulse_ < end_; ++pulse_) {
      first_pass();
      prefetch_inputs();
      for_constants<1, kLast>(
          [&]<int Pass>(Constant<Pass> /*pass*/) { middle_pass<Pass, false>(); });
      if constexpr (P.chirp) {
        convolve();
        for_constants<1, kLast>(
            [&]<int Pass>(Constant<Pass> /*pass*/) { middle_pass<kLast - Pass, true>(); });
      }
      end_transform();
      now_ = group_.after(now_, 1);
    }
    if constexpr (!kJoins && P.yield == Yield::sums) add_sums();
    if constexpr (P.yield == Yield::gate_peaks) add_kept_peaks();
  }

 private:
  static constexpr int kLast = P.last();
  static constexpr int kSumming = P.summing_pass();
  static constexpr int kSumRounds = P.rounds(kSumming);
  static constexpr int kSums = P.sums_per_task();
  static constexpr int kSummedPencils = P.rows * P.pencils(kSumming);
  static constexpr int kLayerStride = P.layer_stride();
  /// The matrix is too costly to be given twiddles, so each pass's then follow its DFT.
  static constexpr bool kHasMatrix = P.has_matrix();
  /// Only powers are summed, so a later pass may count a pencil's values from its middle, which
  /// changes nothing but phases. Half of its twiddles are then the conjugates of the others.
  static constexpr bool kCentred = !P.chirp && !kHasMatrix;
  static constexpr bool kJoins = P.joins();
  static constexpr bool kWaitsLate = P.early_eighths > 0 && !P.chirp;
  template <int Pass>
  using Values = Complex64[P.radix[Pass]];
  using Share = typename FirstInputs<P>::Share;

  struct Task {
    Pencil pencil;
    Pair roots;
  };

  /// A task's share of a RowPeak.
  struct PeakShare {
    float power;
    int bin;
    float sum;
  };

  [[nodiscard]] GPUPROC_FUSED Offset* starts() const {
    return reinterpret_cast<Offset*>(block_.cells + P.layers * kLayerStride);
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
  [[nodiscard]] GPUPROC_FUSED static int clamped(int task) {
    return is_task<Pass>(task) ? task : 0;
  }

  template <int Pass, bool Backwards>
  [[nodiscard]] GPUPROC_FUSED Task task_of(int task) const {
    constexpr bool kByInner = Backwards || kHasMatrix;
    constexpr int kFirst = kByInner ? P.first_inner_root(Pass) : P.first_bin_root(Pass);
    if constexpr (kHasMatrix && Pass == kLast) return {pencil_of<Pass>(task % kSummedPencils), {}};
    const Pencil pencil = pencil_of<Pass>(task);
    const int root = kByInner ? pencil.inner : Pass == kLast ? pencil.number : pencil.bin;
    return {pencil, load_roots(job_.tables.roots + kFirst + root)};
  }

  /// Waits for the pass before, and calls work(round, pencil, twiddles) for this thread's tasks.
  /// Each task's roots are on their way during the one before.
  template <int Pass, bool Backwards, bool Unrolled, class Work>
  GPUPROC_FUSED void for_each_task(const Work& work) const {
    constexpr int kRadix = P.radix[Pass];
    constexpr int kRounds = P.rounds(Pass);
    constexpr int kTasks = P.tasks(Pass);
    Task next =
        task_of<Pass, Backwards>(kRounds > 1 ? block_.thread : clamped<Pass>(block_.thread));
    block_.sync();
    const auto take = [&](int round) {
      const Task task = next;
      if (Unrolled ? round + 1 < kRounds : kRounds > 1) {
        const int later = block_.thread + (round + 1) * P.threads;
        next = task_of<Pass, Backwards>(later < kTasks ? later : 0);
      }
      Values<Pass> twiddles;
      fused::powers_of(task.roots.first, task.roots.second, twiddles);
      GPUPROC_UNROLL
      for (int i = 1; i <= (kCentred ? kRadix / 2 : 0); ++i)
        twiddles[kRadix - i] = conj(twiddles[i]);
      work(round, task.pencil, twiddles);
    };
    if constexpr (Unrolled) {
      GPUPROC_UNROLL
      for (int round = 0; round < kRounds; ++round) {
        if (round + 1 < kRounds || is_task<Pass>(block_.thread + round * P.threads)) take(round);
      }
    } else {
      GPUPROC_KEEP_LOOP
      for (int round = 0; round < kRounds && is_task<Pass>(block_.thread + round * P.threads);
           ++round) {
        take(round);
      }
    }
  }

  template <int Pass>
  GPUPROC_FUSED void read(Pencil pencil, int layer, Values<Pass>& x) const {
    constexpr int kStride = P.stride[Pass];
    constexpr int kRadix = P.radix[Pass];
    constexpr int kFirst = kCentred ? kRadix / 2 : 0;
    GPUPROC_UNROLL
    for (int i = 0; i < kRadix; ++i) {
      x[i] = block_.cells[pencil.cell + layer * kLayerStride + (kFirst + i) % kRadix * kStride];
    }
  }

  template <int Pass>
  GPUPROC_FUSED void write(Pencil pencil, int layer, const Values<Pass>& x) const {
    constexpr int kStride = P.stride[Pass];
    GPUPROC_UNROLL
    for (int i = 0; i < Constant<P.radix[Pass]>::kValue; ++i) {
      block_.cells[pencil.cell + layer * kLayerStride + i * kStride] = x[i];
    }
  }

  template <int N>
  GPUPROC_FUSED static void multiply(Complex64 (&x)[N], const Complex64 (&twiddles)[N]) {
    GPUPROC_UNROLL
    for (int i = 1; i < N; ++i) x[i] = x[i] * twiddles[i];
  }

  template <Share S>
  GPUPROC_FUSED void load_samples(PulseInputs pulse, Pencil pencil, int layer) {
    const Offset start = P.rows == 1 && layer == 0 ? 0 : starts()[pencil.row * P.layers + layer];
    inputs_.template load_samples<S>(pulse.samples + start, pencil.inner);
  }

  GPUPROC_FUSED void load_ahead(PulseInputs pulse, Pencil pencil) {
    inputs_.template load_code<Share::ahead>(group_.code(pulse, pencil.row), pencil.inner);
    load_samples<Share::ahead>(pulse, pencil, 0);
  }

  template <class Midway>
  GPUPROC_FUSED void first_dft(int task, Pencil pencil, int layer, Values<0>& x,
                               const Midway& midway) {
    if (layer == 0)
      inputs_.template load_code<Share::rest>(group_.code(now_, pencil.row), pencil.inner);
    load_samples<Share::rest>(now_, pencil, layer);
    const FirstInputs<P> inputs = inputs_;
    if (P.ahead > 0 && layer + 1 < P.layers) load_samples<Share::ahead>(now_, pencil, layer + 1);
    if (P.ahead > 0 && layer + 1 == P.layers) {
      const bool wraps = task + P.threads >= Constant<P.tasks(0)>::kValue;
      load_ahead(wraps && pulse_ + 1 < end_ ? group_.after(now_, 1) : now_,
                 pencil_of<0>(wraps ? block_.thread : task + P.threads));
    }
    inputs.transform(x, midway);
    if constexpr (kHasMatrix) {
      const Pair roots = task_of<0, false>(task).roots;
      fused::twiddle(x, roots.first, roots.second);
    }
  }

  GPUPROC_FUSED void first_pass() {
    // The pulse before must have left the cells. With a chirp, it was this thread that read them.
    typename Block::Token token{};
    if constexpr (kWaitsLate) token = block_.arrive();
    if constexpr (!P.chirp && !kWaitsLate) block_.sync();
    GPUPROC_KEEP_LOOP
    for (int round = 0; round < Constant<P.rounds(0)>::kValue; ++round) {
      const int task = block_.thread + round * P.threads;
      if (!is_task<0>(task)) break;
      const Pencil pencil = pencil_of<0>(task);
      GPUPROC_UNROLL
      for (int layer = 0; layer < P.layers; ++layer) {
        Values<0> x;
        first_dft(task, pencil, layer, x, [&] {
          if (kWaitsLate && round == 0 && layer == 0) block_.wait(token);
        });
        write<0>(pencil, layer, x);
      }
    }
  }

  /// Asks L2 for what comes later, so that no pass waits for device memory. Blocks that run
  /// together read much the same samples, so each thread asks for only one line of them.
  GPUPROC_FUSED void prefetch_inputs() const {
    constexpr int kLine = 16;
    constexpr int kLines = parts(P.split ? P.row_bins() : P.code().size(), kLine);
    constexpr int kAll = P.rows * P.layers * kLines;
    constexpr int kSlices = parts(kAll, P.threads);
    constexpr int kAhead = P.split ? 1 : 2;
    if (pulse_ + kAhead >= end_) return;
    const PulseInputs pulse = group_.after(now_, kAhead);
    GPUPROC_UNROLL
    for (int slice = 0; slice < (P.split ? kSlices : 1); ++slice) {
      const unsigned i = P.split ? block_.thread + slice * P.threads
                                 : block_.thread * kSlices + block_.number % kSlices;
      if (i >= kAll) return;
      const unsigned place = i % kLines * kLine;
      const Offset start = P.rows * P.layers == 1 ? 0 : starts()[i / kLines];
      if (!P.paired_code || place < P.samples) prefetch(pulse.samples + start + place);
      if (!P.split) prefetch(group_.code(pulse, i / kLines / P.layers) + place);
    }
  }

  template <int Pass, bool Backwards>
  GPUPROC_FUSED void middle_pass() const {
    for_each_task<Pass, Backwards, false>(
        [&](int /*round*/, Pencil pencil, const Values<Pass>& twiddles) {
          GPUPROC_UNROLL
          for (int layer = 0; layer < P.layers; ++layer) {
            Values<Pass> x;
            read<Pass>(pencil, layer, x);
            dft<P.later_dft(Pass)>(x, twiddles);
            if constexpr (kHasMatrix) multiply(x, twiddles);
            write<Pass>(pencil, layer, x);
          }
        });
  }

  GPUPROC_FUSED void convolve() const {
    constexpr int kPencils = P.pencils(kLast);
    constexpr int kRadix = P.radix[kLast];
    for_each_task<kLast, false, false>([&](int /*round*/, Pencil pencil,
                                           const Values<kLast>& twiddles) {
      const Complex64* table = job_.tables.last_pass +
                               ((kJoins ? group_.way(pencil.row) * P.length : 0) + pencil.number);
      Values<kLast> chirp;
      GPUPROC_UNROLL
      for (int i = 0; i < kRadix; ++i) chirp[i] = load(table + i * kPencils);
      GPUPROC_UNROLL
      for (int layer = 0; layer < P.layers; ++layer) {
        Values<kLast> x;
        read<kLast>(pencil, layer, x);
        dft<P.later_dft(kLast)>(x, twiddles);
        GPUPROC_UNROLL
        for (int i = 0; i < kRadix; ++i) x[i] = conj(x[i]);
        dft<P.convolving_dft()>(x, chirp);
        write<kLast>(pencil, layer, x);
      }
    });
  }

  GPUPROC_FUSED void end_transform() {
    for_each_task<kSumming, P.chirp, P.unrolled>(
        [&](int round, Pencil pencil, const Values<kSumming>& twiddles) {
          if constexpr (kHasMatrix) {
            end_with_matrix(round, pencil);
          } else {
            GPUPROC_UNROLL
            for (int layer = 0; layer < P.layers; ++layer) {
              Values<kSumming> x;
              read<kSumming>(pencil, layer, x);
              dft<P.later_dft(kSumming)>(x, twiddles);
              if constexpr (kJoins) {
                return_to_scratch(pencil, layer, x);
              } else if constexpr (P.yield == Yield::pulse_peaks) {
                add_peak(round, pencil, layer, peak_of(pencil, x));
              } else if constexpr (P.yield == Yield::gate_peaks) {
                keep_peak(round, pencil, layer, x);
              } else {
                add_powers(round, pencil, layer, x);
              }
            }
          }
        });
  }

  GPUPROC_FUSED void end_with_matrix(int round, Pencil pencil) {
    const auto cell = [cells = block_.cells + pencil.cell](int layer, int j) {
      return cells[layer * kLayerStride + j];
    };
    Complex64 x[P.layers][kSums];
    multiply_by_matrix<P.matrix()>(job_.tables.last_pass,
                                   (block_.thread + round * P.threads) / kSummedPencils, cell, x);
    GPUPROC_UNROLL
    for (int layer = 0; layer < P.layers; ++layer) add_powers(round, pencil, layer, x[layer]);
  }

  GPUPROC_FUSED void add_powers(int round, Pencil pencil, int layer, const Complex64* x) {
    const float weight = job_.weight<P>(pulse_, group_.gate(pencil.row, layer));
    // Only constant indices keep the sums in registers.
    GPUPROC_UNROLL
    for (int r = 0; r < kSumRounds; ++r) {
      if (r != round) continue;
      GPUPROC_UNROLL
      for (int i = 0; i < kSums; ++i) add_power<P>(x[i], weight, sums_[r][layer][i]);
    }
  }

  [[nodiscard]] GPUPROC_FUSED PeakShare peak_of(Pencil pencil, const Complex64* x) const {
    const Results& results = job_.results;
    float strongest = 0;
    int its_bin = results.first_bin;
    float sum = 0;
    GPUPROC_UNROLL
    for (int i = 0; i < kSums; ++i) {
      const float own = power(x[i]);
      const int bin = bin_of(pencil, 0, i);
      const int place = bin - results.first_bin + (bin < results.first_bin ? P.bins : 0);
      const bool is_stronger = own > strongest && place < results.bin_count;
      sum += own;
      strongest = is_stronger ? own : strongest;
      its_bin = is_stronger ? bin : its_bin;
    }
    return {strongest, its_bin, sum};
  }

  /// Few pulses beat all those before, so the bins are looked at only if the strongest of them
  /// does.
  GPUPROC_FUSED void keep_peak(int round, Pencil pencil, int layer, const Complex64* x) {
    float strongest = 0;
    GPUPROC_UNROLL
    for (int i = 0; i < kSums; ++i) strongest = larger(strongest, power(x[i]));
    PeakShare kept = kept_[0][layer];
    GPUPROC_UNROLL
    for (int r = 1; r < kSumRounds; ++r) kept = r == round ? kept_[r][layer] : kept;
    const int pulse = job_.first_pulse + pulse_;
    if (pulse > 0 && strongest <= kept.power) return;
    const PeakShare own = peak_of(pencil, x);
    if (pulse > 0 && own.power <= kept.power) return;
    kept = {own.power, pulse * P.bins + own.bin, pulse == 0 ? own.sum : kept.sum};
    GPUPROC_UNROLL
    for (int r = 0; r < kSumRounds; ++r) kept_[r][layer] = r == round ? kept : kept_[r][layer];
  }

  GPUPROC_FUSED void add_kept_peaks() const {
    GPUPROC_UNROLL
    for (int round = 0; round < kSumRounds; ++round) {
      const int task = only_now(block_.thread + round * P.threads);
      if (!is_task<kSumming>(task)) continue;
      GPUPROC_UNROLL
      for (int layer = 0; layer < P.layers; ++layer) {
        PeakShare kept = kept_[round][layer];
        // Without any power, the peak is the first bin that counts.
        if (kept.power == 0) kept.bin = job_.results.first_bin;
        add_peak(round, pencil_of<kSumming>(task), layer, kept);
      }
    }
  }

  GPUPROC_FUSED void add_peak(int round, Pencil pencil, int layer, PeakShare own) const {
    constexpr int kPencils = P.pencils(kSumming);
    const int lane = block_.thread % 32;
    const int tasks_left = kSummedPencils - (round * P.threads + block_.thread - lane);
    RowPeak* row = job_.results.peaks + pulse_ * job_.peak_stride + group_.gate(pencil.row, layer);
    add_share(group_.exists(pencil.row, layer) ? row : nullptr, own.power, own.bin, own.sum,
              {tasks_left < 32 ? (1U << tasks_left) - 1 : ~0U, lane, pencil.number,
               kPencils - 1 - pencil.number});
  }

  GPUPROC_FUSED void return_to_scratch(Pencil pencil, int layer, const Values<0>& x) const {
    constexpr int kSpan = P.span(0);
    if (!group_.exists(pencil.row, layer)) return;
    Complex64* row = group_.scratch(pulse_) + group_.start(pencil.row, layer) + pencil.inner;
    GPUPROC_UNROLL
    for (int i = 0; i < P.length / kSpan; ++i) row[i * kSpan] = x[i];
  }

  /// The bin of a task's sum number i; `bins` or more if it has none.
  [[nodiscard]] GPUPROC_FUSED int bin_of(Pencil pencil, int share, int i) const {
    constexpr int kRadix = P.radix[kSumming];
    constexpr int kStep = P.length / kRadix;
    if constexpr (kHasMatrix) i = matrix_bin<P.matrix()>(share, i);
    return ((P.chirp ? pencil.inner : pencil.bin) + i * kStep) * P.ways + group_.way(pencil.row);
  }

  GPUPROC_FUSED void add_sums() const {
    GPUPROC_UNROLL
    for (int round = 0; round < kSumRounds; ++round) {
      const int task = only_now(block_.thread + round * P.threads);
      const Pencil pencil = pencil_of<kSumming>(task % kSummedPencils);
      GPUPROC_UNROLL
      for (int layer = 0; layer < P.layers; ++layer) {
        if (!is_task<kSumming>(task) || !group_.exists(pencil.row, layer)) continue;
        double* sums = job_.results.sums + block_.slice * job_.sum_stride +
                       Offset{group_.gate(pencil.row, layer)} * P.bins;
        GPUPROC_UNROLL
        for (int i = 0; i < kSums; ++i) {
          const int bin = bin_of(pencil, task / kSummedPencils, i);
          if (!(P.chirp || kHasMatrix) || bin < P.bins) add_to(sums + bin, sums_[round][layer][i]);
        }
      }
    }
  }

  const Job& job_;
  const Block& block_;
  Group<P> group_;
  int pulse_ = 0;
  int end_;
  PulseInputs now_{};
  FirstInputs<P> inputs_;
  float sums_[kSumRounds][P.layers][kSums] = {};
  PeakShare kept_[kSumRounds][P.layers] = {};
};

/// The blocks take groups of rows in waves, so that they read the same pulse at the same time. The
/// pulses of the groups that are left over are shared out evenly.
template <const Plan& P, class Block>
GPUPROC_FUSED void transform_rows(const Job& job, const Block& block) {
  const int groups = P.groups(job.gates);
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
    const int before = block.slice * job.pulses;
    RowRun<P, Block>(job, block, group, before + end).run(before + begin);
  }
}

}  // namespace gpuproc::compiled
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
