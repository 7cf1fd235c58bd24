#pragma once

#include "kernels/reader/block.hpp"

namespace gpuproc {

/// Sums over the finite values among some samples.
struct SampleSums {
  Complex128 sum{};
  double energy = 0;
  double count = 0;

  GPUPROC_HOST_DEVICE void add(const SampleSums& other) {
    sum = sum + other.sum;
    energy += other.energy;
    count += other.count;
  }
};

template <class Team, class Sample>
GPUPROC_HOST_DEVICE SampleSums sums_of(Range range, const Team& team, const Sample& sample) {
  const Doubles<4> sums = team.template sums<4>(range, [&](Index i) {
    const Complex64 z = sample(i);
    const Complex128 wide = widened(finite_or_zero(z));
    return Doubles<4>{wide.re, wide.im, power(wide), is_finite(z) ? 1.0F : 0.0F};
  });
  return {{sums[0], sums[1]}, sums[2], sums[3]};
}

/// Sums each code, under its window if there is one.
struct SumCodesKernel {
  View<const Complex64, 2> codes;
  const float* window;
  SampleSums* sums;

  [[nodiscard]] Extent cells() const { return {codes.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return codes.shape[1]; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index /*column*/, const Team& team) const {
    const View<const Complex64> code = codes[row];
    const Range all{0, code.size()};
    const SampleSums total =
        window == nullptr ? sums_of(all, team, [&](Index j) { return get(code[j]); })
                          : sums_of(all, team, [&](Index j) { return get(code[j]) * window[j]; });
    if (team.leads()) sums[row] = total;
  }
};

/// Sums each pulse's usable samples.
struct SumSamplesKernel {
  BlockSamples block;
  SampleSums* sums;
  bool only_own = false;  ///< Samples count only within the pulse's PulsePlaces::own_samples().
  Range delays{-kHuge, kHuge};  ///< No others count.

  [[nodiscard]] Extent cells() const { return {block.values.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return block.values.shape[1]; }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index row, Index /*column*/, const Team& team) const {
    const Index pulse = block.first_pulse + row;
    const Range own = shifted(block.places.own_samples(pulse), -block.places.origin(pulse));
    SampleSums total;
    for (const Tile& tile : block.tiles) {
      const auto samples = block.by_delay(row, tile);
      const Range some = intersect(tile.delays(), only_own ? intersect(delays, own) : delays);
      if (some.empty()) continue;
      total.add(sums_of(some, team, [&](Index delay) { return get(samples[delay]); }));
    }
    if (team.leads()) sums[row] = total;
  }
};

}  // namespace gpuproc
