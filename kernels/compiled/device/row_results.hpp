#pragma once

#include "kernels/compiled/device/group.hpp"
#include "kernels/compiled/device/matrix.hpp"

// Offsets within a row are small, and 32-bit arithmetic is what shared memory takes.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)
namespace gpuproc::compiled {

template <const Plan& P, int Pass>
[[nodiscard]] GPUPROC_FUSED Pencil pencil_of(int task) {
  constexpr PencilOrder kOrder = P.order(Pass);
  return kOrder[task];
}

template <const Plan& P, int Pass>
[[nodiscard]] GPUPROC_FUSED bool is_task(int task) {
  constexpr int kTasks = P.tasks(Pass);
  return kTasks % P.threads == 0 || task < kTasks;
}

/// Reduces the bins that one thread has transformed to what the plan yields: sums of powers, or
/// peaks.
template <const Plan& P, class Block>
class RowResults {
 public:
  GPUPROC_FUSED RowResults(const Job& job, const Block& block, const Group<P>& group)
      : job_(job), block_(block), group_(group) {}

  /// Takes the bins `x` of the thread's task in one round of the summing pass.
  GPUPROC_FUSED void take(int pulse, int round, Pencil pencil, int layer, const Complex64* x) {
    if constexpr (P.yield == Yield::pulse_peaks) {
      add_peak(pulse, round, pencil, layer, peak_of(pencil, x));
    } else if constexpr (P.yield == Yield::gate_peaks) {
      keep_peak(pulse, round, pencil, layer, x);
    } else {
      add_powers(pulse, round, pencil, layer, x);
    }
  }

  /// Adds what the thread has kept of the pulses before `end` to the job's results.
  GPUPROC_FUSED void finish(int end) const {
    if constexpr (P.yield == Yield::sums) add_sums();
    if constexpr (P.yield == Yield::gate_peaks) add_kept_peaks(end);
  }

 private:
  static constexpr int kSumming = P.summing_pass();
  static constexpr int kSumRounds = P.rounds(kSumming);
  static constexpr int kSums = P.sums_per_task();
  static constexpr int kSummedPencils = P.rows * P.pencils(kSumming);
  static constexpr bool kHasMatrix = P.has_matrix();

  /// A task's share of a RowPeak.
  struct PeakShare {
    float power;
    int bin;
    float sum;
  };

  GPUPROC_FUSED void add_powers(int pulse, int round, Pencil pencil, int layer,
                                const Complex64* x) {
    const float weight = job_.weight<P>(pulse, group_.gate(pencil.row, layer));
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
  GPUPROC_FUSED void keep_peak(int pulse_in_batch, int round, Pencil pencil, int layer,
                               const Complex64* x) {
    float strongest = 0;
    GPUPROC_UNROLL
    for (int i = 0; i < kSums; ++i) strongest = larger(strongest, power(x[i]));
    PeakShare kept = kept_[0][layer];
    GPUPROC_UNROLL
    for (int r = 1; r < kSumRounds; ++r) kept = r == round ? kept_[r][layer] : kept;
    const int pulse = job_.first_pulse + pulse_in_batch;
    if (pulse > 0 && strongest <= kept.power) return;
    const PeakShare own = peak_of(pencil, x);
    if (pulse > 0 && own.power <= kept.power) return;
    kept = {own.power, pulse * P.bins + own.bin, pulse == 0 ? own.sum : kept.sum};
    GPUPROC_UNROLL
    for (int r = 0; r < kSumRounds; ++r) kept_[r][layer] = r == round ? kept : kept_[r][layer];
  }

  GPUPROC_FUSED void add_kept_peaks(int pulse) const {
    GPUPROC_UNROLL
    for (int round = 0; round < kSumRounds; ++round) {
      const int task = only_now(block_.thread + round * P.threads);
      if (!is_task<P, kSumming>(task)) continue;
      GPUPROC_UNROLL
      for (int layer = 0; layer < P.layers; ++layer) {
        PeakShare kept = kept_[round][layer];
        // Without any power, the peak is the first bin that counts.
        if (kept.power == 0) kept.bin = job_.results.first_bin;
        add_peak(pulse, round, pencil_of<P, kSumming>(task), layer, kept);
      }
    }
  }

  GPUPROC_FUSED void add_peak(int pulse, int round, Pencil pencil, int layer, PeakShare own) const {
    constexpr int kPencils = P.pencils(kSumming);
    const int lane = block_.thread % 32;
    const int tasks_left = kSummedPencils - (round * P.threads + block_.thread - lane);
    RowPeak* row = job_.results.peaks + pulse * job_.peak_stride + group_.gate(pencil.row, layer);
    add_share(group_.exists(pencil.row, layer) ? row : nullptr, own.power, own.bin, own.sum,
              {tasks_left < 32 ? (1U << tasks_left) - 1 : ~0U, lane, pencil.number,
               kPencils - 1 - pencil.number});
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
      const Pencil pencil = pencil_of<P, kSumming>(task % kSummedPencils);
      GPUPROC_UNROLL
      for (int layer = 0; layer < P.layers; ++layer) {
        if (!is_task<P, kSumming>(task) || !group_.exists(pencil.row, layer)) continue;
        double* sums = job_.results.sums + Offset{group_.gate(pencil.row, layer)} * P.bins;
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
  const Group<P>& group_;
  float sums_[kSumRounds][P.layers][kSums] = {};
  PeakShare kept_[kSumRounds][P.layers] = {};
};

}  // namespace gpuproc::compiled
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
