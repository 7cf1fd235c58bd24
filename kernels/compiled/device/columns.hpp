#pragma once

#include "kernels/compiled/device/dft.hpp"
#include "kernels/compiled/device/job.hpp"

/// The kernels before and after the rows'. Their threads do not depend on each other.
namespace gpuproc::compiled {

template <const Plan& P, class Block>
GPUPROC_FUSED void make_codes(const Job& job, const Block& block) {
  constexpr CodeLayout kCode = P.code();
  constexpr int kValues = P.code_values();
  const int place = block.number * kColumnThreads + block.thread;
  if (place >= kValues * job.pulses * job.slices) return;
  const int sample = kCode.sample_at(place % kCode.size());
  const Complex64* code = job.codes + place / kValues * job.code_stride;
  job.scratch[place] =
      sample < P.samples ? code[sample] * job.tables.factors[place % kValues] : Complex64{0, 0};
}

/// A column is the values that have the same place in each row. A block takes the same columns of
/// neighbouring gates, which share the code and most samples.
struct Column {
  template <class Block>
  GPUPROC_FUSED Column(const Job& job, const Block& block, int length) {
    const int across = parts(length, kColumnsPerBlock);
    const int down = parts(job.gates, kGatesPerBlock);
    place = block.number % across * kColumnsPerBlock + block.thread % kColumnsPerBlock;
    gate = block.number / across % down * kGatesPerBlock + block.thread / kColumnsPerBlock;
    pulse = block.number / across / down;
    exists = place < length && gate < job.gates;
  }

  int place;
  int gate;
  int pulse;
  bool exists;
};

template <const Plan& P, class Block>
GPUPROC_FUSED void split_columns(const Job& job, const Block& block) {
  constexpr Offset kStride = P.scratch_stride();
  constexpr int kLength = P.row_bins();
  const Column column(job, block, kLength);
  if (!column.exists) return;
  const Pair roots =
      load_roots(job.tables.roots + Constant<P.first_inner_root(P.passes)>::kValue + column.place);
  Complex64 x[P.ways];
  load_products<P.samples, kLength>(job.samples + column.pulse * job.sample_stride +
                                        job.start_of(column.gate, P.samples) + column.place,
                                    job.codes + column.pulse * job.code_stride + column.place,
                                    column.place, x);
  dft<P.splitting_dft()>(x, x);
  fused::twiddle(x, roots.first, roots.second);
  Complex64* rows =
      job.scratch + (Offset{column.pulse} * job.gates + column.gate) * P.ways * kStride;
  GPUPROC_UNROLL
  for (int r = 0; r < P.ways; ++r) rows[r * kStride + column.place] = x[r];
}

/// Ends the inverse transform of a convolution that was split, and sums its power.
template <const Plan& P, class Block>
GPUPROC_FUSED void join_columns(const Job& job, const Block& block) {
  constexpr Offset kStride = P.scratch_stride();
  constexpr int kSums = parts(P.bins, P.length);
  const Column column(job, block, P.length);
  if (!column.exists) return;
  float sums[kSums] = {};
  GPUPROC_KEEP_LOOP
  for (int pulse = 0; pulse < job.pulses; ++pulse) {
    const Pair roots = load_roots(job.tables.roots +
                                  Constant<P.first_inner_root(P.passes)>::kValue + column.place);
    const float weight = job.weight<P>(pulse, column.gate);
    const Complex64* rows =
        job.scratch + (Offset{pulse} * job.gates + column.gate) * P.ways * kStride;
    Complex64 x[P.ways];
    GPUPROC_UNROLL
    for (int r = 0; r < P.ways; ++r) x[r] = load(rows + r * kStride + column.place);
    Complex64 twiddles[P.ways];
    fused::powers_of(roots.first, roots.second, twiddles);
    dft<P.joining_dft()>(x, twiddles);
    GPUPROC_UNROLL
    for (int i = 0; i < kSums; ++i) add_power<P>(x[i], weight, sums[i]);
  }
  GPUPROC_UNROLL
  for (int i = 0; i < kSums; ++i) {
    const int bin = column.place + i * P.length;
    if (bin < P.bins) add_to(job.results.sums + Offset{column.gate} * P.bins + bin, sums[i]);
  }
}

}  // namespace gpuproc::compiled
