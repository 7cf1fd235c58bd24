#include <atomic>
#include <cmath>
#include <cstring>

#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/fused/terms.hpp"
#include "kernels/pulse_doppler/kernel.hpp"

namespace gpuproc {
namespace {

constexpr Index kLinesAtOnce = 512;
constexpr Index kMostColumns = kLinesAtOnce + Index{2} * CfarWindow::kMostReach;

/// Rows that are added column by column, in the order in which they were listed.
class Terms {
 public:
  GPUPROC_HOST_DEVICE void list(const float* row) { rows_[count_++] = row; }

  /// Writes the sums of `columns` columns from `first` on.
  GPUPROC_HOST_DEVICE void sum(Index first, Index columns, float* sums) const {
    using Vector = float __attribute__((vector_size(32)));
    if (columns >= 32) return sum_in_registers<Vector, 8, 4>(first, columns, sums);
    if (columns >= 8) return sum_in_registers<Vector, 8, 1>(first, columns, sums);
    sum_in_registers<float, 1, 1>(first, columns, sums);
  }

 private:
  template <class Part, Index kWidth, int kParts>
  GPUPROC_HOST_DEVICE void sum_in_registers(Index first, Index columns, float* sums) const {
    for (Index next = 0; next < columns; next += kParts * kWidth) {
      const Index column = std::min(next, columns - kParts * kWidth);
      Part totals[kParts] = {};
      for (int i = 0; i < count_; ++i) {
        GPUPROC_UNROLL
        for (int k = 0; k < kParts; ++k) {
          Part term;
          std::memcpy(&term, rows_[i] + first + column + k * kWidth, sizeof term);
          totals[k] += term;
        }
      }
      GPUPROC_UNROLL
      for (int k = 0; k < kParts; ++k)
        std::memcpy(sums + column + k * kWidth, &totals[k], sizeof(Part));
    }
  }

  const float* rows_[4 * CfarWindow::kMostReach + 2];
  int count_ = 0;
};

/// Tests some of one gate's `lines`.
GPUPROC_VECTORISED void test_lines(const CfarKernel& kernel, Index map, Index gate, Range lines) {
  const CfarWindow window = kernel.window;
  const GateRule rule = kernel.rule_of(map, gate);
  if (std::isnan(rule.scale)) return;
  const float* row = kernel.power + (map * kernel.gates + gate) * kernel.lines;

  // Each line's sums over the training gates, and over the guard gates with the one under test.
  float outer[kMostColumns];
  float inner[kMostColumns];
  const Index reach = window.reach_lines;
  const Range wanted{lines.begin - reach, lines.end + reach};
  const bool is_whole = lines.size() == kernel.lines;
  const Reach gates = reach_of(rule, window.reach_gates);
  Terms trained;
  Terms guarded;
  for (int i = -gates.before; i <= gates.after; ++i)
    (std::abs(i) > window.guard_gates ? trained : guarded).list(row + i * kernel.lines);
  // The lines wrap around. Those of a whole row need to be summed only once.
  for (Index turn = is_whole ? 0 : -1; turn <= (is_whole ? 0 : 1); ++turn) {
    const Range held = intersect(wanted, {turn * kernel.lines, (turn + 1) * kernel.lines});
    if (held.empty()) continue;
    trained.sum(held.begin - turn * kernel.lines, held.size(), outer + (held.begin - wanted.begin));
    guarded.sum(held.begin - turn * kernel.lines, held.size(), inner + (held.begin - wanted.begin));
  }
  for (Index j = 0; is_whole && j < reach; ++j) {
    for (float* sums : {outer, inner}) {
      sums[j] = sums[j + kernel.lines];
      sums[j + kernel.lines + reach] = sums[j + reach];
    }
  }

  Terms around;
  for (Index j = 0; j <= 2 * reach; ++j) {
    around.list(outer + j);
    if (std::abs(j - reach) > window.guard_lines) around.list(inner + j);
  }
  float noise[kLinesAtOnce];
  around.sum(0, lines.size(), noise);
  const float* lifts = kernel.lifts_of(map) + lines.begin;
  const float* cells = row + lines.begin;
  const float share = 1 / rule.cells;
  int any = 0;
  for (Index i = 0; i < lines.size(); ++i) {
    noise[i] *= share * lifts[i];
    any |= static_cast<int>(cells[i] > rule.threshold * noise[i]);
  }
  for (Index i = 0; any != 0 && i < lines.size(); ++i) {
    if (!(cells[i] > rule.threshold * noise[i]) || !kernel.is_peak(row, lines.begin + i, rule))
      continue;
    kernel.hits[std::atomic_ref(*kernel.count)++] =
        kernel.hit_at(map, gate, lines.begin + i, cells[i] / noise[i]);
  }
}

}  // namespace

void run_on_cpu(const CfarKernel& kernel, ThreadPool& pool) {
  const Index tested = kernel.tested.size();
  pool.for_each_piece(kernel.maps * tested, divide_up(8 * kKiB, kernel.lines), [&](Range rows) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index i = 0; i < divide_up(kernel.lines, kLinesAtOnce); ++i) {
        test_lines(kernel, row / tested, kernel.tested.begin + row % tested,
                   piece({0, kernel.lines}, kLinesAtOnce, i));
      }
    }
  });
}

}  // namespace gpuproc
