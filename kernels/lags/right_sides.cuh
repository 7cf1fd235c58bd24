#pragma once

#include "kernels/lags/products.hpp"
#include "kernels/lags/warp_product.cuh"

namespace gpuproc::lags {

/// Sets the right sides to the share of the small groups, which have no moments.
struct RightSideCell {
  RightSides sides;

  __device__ void operator()(Index row, Index gate) const {
    const LagGrid& grid = sides.job.grid;
    const Index lag = row % grid.lag_count;
    const int later = grid.later(lag);
    const bool background = gate == grid.gates;
    Complex128 sum{};
    sides.for_each_group(row, [&](const Pattern& pattern, int begin, int end) {
      if (pattern.group.moments >= 0) return;
      const auto add = [&](int from, int to) {
        for (int time = from; time < to; ++time) {
          const double weight = pattern.weights[time];
          const int near = pattern.lit_beyond(time, pattern.edges[gate]);
          const int far = background ? -1 : pattern.lit_beyond(time, pattern.edges[gate + 1]);
          if (weight == 0 || near == far) continue;
          const Complex128* running = running_of(sides.job, lag, begin);
          Complex128 term{};
#pragma unroll 4
          for (int place = begin; place < end; ++place, running += grid.most_lit + 1) {
            const Complex64* z = sides.samples_of(place) + time;
            const Complex128 product = in_double(conj(z[0]) * z[later]);
            term = term + (background ? product : conj(running[near] - running[far]) * product);
          }
          sum = sum + term * weight;
        }
      };
      background
          ? add(pattern.group.first_time, pattern.group.end_time)
          : pattern.for_each_stretch(gate, pattern.group.first_time, pattern.group.end_time, add);
    });
    sides.job.scratch.right_sides[row * (grid.gates + 1) + gate] = sum;
  }
};

/// Adds the large groups. For them, the sum over pulses of conj(code product) * (sample product) is
/// a product of matrices, whose entry for a lit time and a time belongs to the gate of their
/// difference. A block takes one row of the right sides, a tile of that product at a time.
class RightSideTiles {
 public:
  static constexpr int kThreads = 128;
  static constexpr int kTimes = kThreads / 32 * WarpProduct::kColumns;
  static constexpr int kLit = WarpProduct::kRows;

  struct Shared {
    Complex128 products[kLit][kTimes + 1];  ///< The spare column spreads the rows over the banks.
    int lit_times[kLit];
  };

  __device__ RightSideTiles(const RightSides& sides, Index row, Shared& shared)
      : sides_(sides),
        lag_(row % sides.job.grid.lag_count),
        sums_(sides.job.scratch.right_sides + row * (sides.job.grid.gates + 1)),
        shared_(shared) {}

  __device__ void add(const Pattern& pattern, int begin, int end) const {
    // The background is like one more lit time, whose code product is 1.
    const int lit = pattern.lit_before[pattern.sent_times];
    for (int first_lit = 0; first_lit <= lit; first_lit += kLit) {
      __syncthreads();
      if (threadIdx.x < kLit)
        shared_.lit_times[threadIdx.x] = time_of(pattern, first_lit + threadIdx.x);
      __syncthreads();
      int from = pattern.group.first_time;
      int to = pattern.group.end_time;
      if (first_lit + kLit <= lit) {
        from = max(from, shared_.lit_times[0] + pattern.edges[0]);
        to = min(to, shared_.lit_times[kLit - 1] + pattern.edges[sides_.job.grid.gates]);
      }
      for (int time = from; time < to; time += kTimes) {
        const Tile tile{time, min(kTimes, to - time), first_lit, lit - first_lit};
        const bool counts = threadIdx.x < tile.times && pattern.weights[time + threadIdx.x] != 0;
        if (__syncthreads_or(counts) == 0) continue;
        multiply(pattern, tile, begin, end);
        const bool are_wide = pattern.edges[1] - pattern.edges[0] >= 8;
        are_wide ? add_to_gates<kLit>(pattern, tile) : add_to_gates<1>(pattern, tile);
      }
    }
  }

 private:
  struct Tile {
    int first_time;
    int times;
    int first_lit;
    int lit_left;
  };

  struct CodeProduct {
    Complex128 before;
    Complex128 after;
    bool background;
    __device__ Complex128 operator()() const {
      return background ? Complex128{1, 0} : conj(after - before);
    }
  };

  struct SampleProduct {
    Complex64 first;
    Complex64 later;
    __device__ Complex128 operator()() const { return in_double(conj(first) * later); }
  };

  __device__ static int time_of(const Pattern& pattern, int lit) {
    int time = 0;
    for (int high = pattern.sent_times; time < high;) {
      const int middle = (time + high) / 2;
      pattern.lit_before[middle + 1] > lit ? high = middle : time = middle + 1;
    }
    return time;
  }

  __device__ void multiply(const Pattern& pattern, const Tile& tile, int begin, int end) const {
    const int later = sides_.job.grid.later(lag_);
    const int first = threadIdx.x / 32 * WarpProduct::kColumns;
    const Complex128* running = running_of(sides_.job, lag_, 0) + tile.first_lit;
    const int stride = sides_.job.grid.most_lit + 1;
    const auto code = [&](int pulse, Index lit) {
      const Complex128* own = running + Index{pulse} * stride + lit;
      return CodeProduct{own[0], own[1], lit >= tile.lit_left};
    };
    const auto product = [&](int pulse, Index time) {
      const Complex64* z = sides_.samples_of(pulse) + (tile.first_time + first);
      return SampleProduct{z[time], (z + later)[time]};
    };
    WarpProduct sums;
    if (first < tile.times) sums.add(begin, end, tile.lit_left + 1, code, product);
    sums.for_each([&](int lit, int time, Complex128 sum) {
      time += first;
      const double weight = time < tile.times ? pattern.weights[tile.first_time + time] : 0;
      // What is left out may be NaN.
      shared_.products[lit][time] = weight != 0 ? sum * weight : Complex128{};
    });
    __syncthreads();
  }

  /// `Lanes` neighbouring threads share each gate, since a tile meets only a few wide gates.
  template <int Lanes>
  __device__ void add_to_gates(const Pattern& pattern, const Tile& tile) const {
    const int gates = sides_.job.grid.gates;
    const int lit = min(tile.lit_left, kLit);
    const auto time_at = [&](int edge, int i) {
      return pattern.edges[edge] - tile.first_time + shared_.lit_times[i];
    };
    int first = 0;
    for (int high = gates; Lanes > 1 && lit > 0 && first < high;) {
      const int middle = (first + high) / 2;
      time_at(middle + 1, lit - 1) > 0 ? high = middle : first = middle + 1;
    }
    for (; lit > 0 && first < gates && time_at(first, 0) < tile.times; first += kThreads / Lanes) {
      const int gate = first + static_cast<int>(threadIdx.x) / Lanes;
      const bool is_met =
          gate < gates && time_at(gate, 0) < tile.times && time_at(gate + 1, lit - 1) > 0;
      Complex128 sum{};
      for (int i = threadIdx.x % Lanes; is_met && i < lit; i += Lanes) {
        const int to = min(tile.times, time_at(gate + 1, i));
        for (int time = max(0, time_at(gate, i)); time < to; ++time) {
          sum = sum + shared_.products[i][time];
        }
      }
      sum = total_of_lanes<Lanes>(sum);
      if (is_met && threadIdx.x % Lanes == 0) sums_[gate] = sums_[gate] + sum;
    }
    if (threadIdx.x < kThreads - 32 || lit == kLit) return;
    Complex128 sum{};
    for (int time = threadIdx.x % 32; time < kTimes; time += 32)
      sum = sum + shared_.products[lit][time];
    sum = total_of_lanes<32>(sum);
    if (threadIdx.x == kThreads - 1) sums_[gates] = sums_[gates] + sum;
  }

  const RightSides& sides_;
  Index lag_;
  Complex128* sums_;
  Shared& shared_;
};

}  // namespace gpuproc::lags
