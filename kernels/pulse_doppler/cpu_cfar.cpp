#include <atomic>
#include <cmath>

#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/pulse_doppler/kernel.hpp"

namespace gpuproc {
namespace {

constexpr Index kLinesAtOnce = 512;
constexpr Index kMostColumns = kLinesAtOnce + Index{2} * CfarWindow::kMostReach;

GPUPROC_HOST_DEVICE void add(const float* __restrict values, Index count, float* __restrict sums) {
  for (Index i = 0; i < count; ++i) sums[i] += values[i];
}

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
  const Index columns = lines.size() + 2 * reach;
  const Range wanted{lines.begin - reach, lines.end + reach};
  const bool is_whole = lines.size() == kernel.lines;
  std::fill_n(outer, columns, 0);
  std::fill_n(inner, columns, 0);
  const Reach gates = reach_of(rule, window.reach_gates);
  for (int i = -gates.before; i <= gates.after; ++i) {
    float* sums = std::abs(i) > window.guard_gates ? outer : inner;
    // The lines wrap around. Those of a whole row need to be summed only once.
    for (Index turn = is_whole ? 0 : -1; turn <= (is_whole ? 0 : 1); ++turn) {
      const Range held = intersect(wanted, {turn * kernel.lines, (turn + 1) * kernel.lines});
      if (held.empty()) continue;
      add(row + (i - turn) * kernel.lines + held.begin, held.size(),
          sums + (held.begin - wanted.begin));
    }
  }
  for (Index j = 0; is_whole && j < reach; ++j) {
    for (float* sums : {outer, inner}) {
      sums[j] = sums[j + kernel.lines];
      sums[j + kernel.lines + reach] = sums[j + reach];
    }
  }

  float noise[kLinesAtOnce];
  std::fill_n(noise, lines.size(), 0);
  for (Index j = 0; j <= 2 * reach; ++j) {
    add(outer + j, lines.size(), noise);
    if (std::abs(j - reach) > window.guard_lines) add(inner + j, lines.size(), noise);
  }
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
