#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/lags/products.hpp"
#include "kernels/lags/solve.hpp"

namespace gpuproc {
namespace {

/// One value of each of several pulses of a group, which take the same steps side by side.
struct AcrossPulses {
  static constexpr int kCount = 8;
  double re[kCount];
  double im[kCount];

  [[nodiscard]] Complex128 total() const {
    Complex128 sum{};
    for (int i = 0; i < kCount; ++i) sum = sum + Complex128{re[i], im[i]};
    return sum;
  }
};

/// Adds the pulses from `begin` to `end` to `sums`, using two arrays as scratch.
GPUPROC_VECTORISED void add_pulses(const lags::RightSides& sides, const lags::Pattern& pattern,
                                   Index lag, int begin, int end, AcrossPulses* products,
                                   AcrossPulses* running, Complex128* sums) {
  const LagGrid& grid = sides.job.grid;
  const PulseGroup& group = pattern.group;
  const int lit = pattern.lit_before[grid.sent_times];
  std::fill(products + group.first_time, products + group.end_time, AcrossPulses{});
  std::fill_n(running, lit + 1, AcrossPulses{});
  for (int i = 0; i < end - begin; ++i) {
    const Complex64* z = sides.samples_of(begin + i);
    Complex128 sum{};
    for (int time = group.first_time; time < group.end_time; ++time) {
      const Complex128 product = lags::in_double(conj(z[time]) * z[time + grid.later(lag)]) *
                                 double{pattern.weights[time]};
      products[time].re[i] = product.re;
      products[time].im[i] = product.im;
      sum = sum + product;
    }
    sums[grid.gates] = sums[grid.gates] + sum;
    const Complex128* own = lags::running_of(sides.job, lag, begin + i);
    for (int k = 0; k <= lit; ++k) {
      running[k].re[i] = own[k].re;
      running[k].im[i] = own[k].im;
    }
  }
  for (Index gate = 0; gate < grid.gates; ++gate) {
    AcrossPulses sum{};
    const auto add = [&](int from, int to) __attribute__((always_inline)) {
      for (int time = from; time < to; ++time) {
        const AcrossPulses& near = running[pattern.lit_beyond(time, pattern.edges[gate])];
        const AcrossPulses& far = running[pattern.lit_beyond(time, pattern.edges[gate + 1])];
        const AcrossPulses& product = products[time];
        for (int i = 0; i < AcrossPulses::kCount; ++i) {
          const double re = near.re[i] - far.re[i];
          const double im = near.im[i] - far.im[i];
          sum.re[i] += re * product.re[i] + im * product.im[i];
          sum.im[i] += re * product.im[i] - im * product.re[i];
        }
      }
    };
    pattern.for_each_stretch(gate, group.first_time, group.end_time, add);
    sums[gate] = sums[gate] + sum.total();
  }
}

void run_stage(const lags::RightSides& sides, ThreadPool& pool) {
  const LagGrid& grid = sides.job.grid;
  pool.for_each(sides.cells().rows, [&](Index row) {
    std::vector<AcrossPulses> products(grid.times);
    std::vector<AcrossPulses> running(grid.most_lit + 1);
    Complex128* sums = sides.job.scratch.right_sides + row * (grid.gates + 1);
    std::fill_n(sums, grid.gates + 1, Complex128{});
    sides.for_each_group(row, [&](const lags::Pattern& pattern, int begin, int end) {
      for (; begin < end; begin += AcrossPulses::kCount) {
        add_pulses(sides, pattern, row % grid.lag_count, begin,
                   std::min(end, begin + AcrossPulses::kCount), products.data(), running.data(),
                   sums);
      }
    });
  });
}

template <class Stage>
void run_stage(const Stage& stage, ThreadPool& pool) {
  constexpr Index kCellsPerTask = 128;
  const Extent cells = stage.cells();
  pool.for_each_piece(cells.rows, divide_up(kCellsPerTask, cells.columns), [&](Range rows) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index column = 0; column < cells.columns; ++column) stage(row, column);
    }
  });
}

GPUPROC_VECTORISED void solve_lag(const SolveLagsKernel& kernel, Index lag) {
  lags::solve(kernel, lag, lags::system_of(kernel, lag), OneThread());
}

}  // namespace

void run_on_cpu(const AddProductsKernel& kernel, ThreadPool& pool) {
  const auto run = [&pool](const auto& stage) { run_stage(stage, pool); };
  lags::run_shared_stages(kernel, run);
  lags::run_matrix_stages(kernel, run);
  lags::run_right_side_stages(kernel, run);
}

void run_on_cpu(const SolveLagsKernel& kernel, ThreadPool& pool) {
  pool.for_each(kernel.grid.lag_count, [&](Index lag) { solve_lag(kernel, lag); });
}

}  // namespace gpuproc
