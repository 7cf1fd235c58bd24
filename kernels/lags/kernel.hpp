#pragma once

#include "kernels/pulsed/band_solver.hpp"

/// Lag-profile inversion. For each lag l, the product conj z(t) z(t + l) is expected to be
///
///     background + sum over gates g of acf[g] * A(t, g),
///
/// where the *ambiguity* A(t, g) is the sum of conj x(t - d) x(t - d + l) over the gate's delays d,
/// and x is what was sent. These kernels build and solve the weighted normal equations.
namespace gpuproc {

/// Kernels work in whole tiles, so they may read this many values past the end of LagBatch::samples
/// and LagScratch::running. What they find there does not matter.
constexpr int kLagOverrun = 32;

struct Lag {
  int samples;
  int width;     ///< The width of the band of this lag's normal matrix.
  Index offset;  ///< The offset at which this lag's BandSystem is stored.
};

/// What all pulses share. A pulse's products have the times 0 to `times`, and what was sent has the
/// times 0 to `sent_times` on a clock of its own, which is `sent_lead` ahead.
struct LagGrid {
  const Lag* lags;
  const int* edges;  ///< The gates' first delays, and the end of the last; less `sent_lead`.
  int lag_count;
  int gates;
  int shown_gates;  ///< The first ones. The others only keep the scatter beyond them out of these.
  int nearest_gates;  ///< A product's nearest scatterer lies in one of the first so many.
  int times;
  int sent_times;
  int sent_lead;
  int longest_lag;
  int widest_band;
  int most_lit;  ///< A time is *lit* if x is not zero there, nor a lag later.
  bool decode;   ///< Only the diagonal is wanted.
  /// With two, a product's later sample is the second channel's, which follows the first in a row.
  int channels;

  [[nodiscard]] GPUPROC_HOST_DEVICE int samples_of_channel() const { return times + longest_lag; }
  [[nodiscard]] GPUPROC_HOST_DEVICE Index sample_stride() const {
    return Index{channels} * samples_of_channel();
  }
  /// How far a product's later sample lies after its first one in their row.
  [[nodiscard]] GPUPROC_HOST_DEVICE int later(Index lag) const {
    return lags[lag].samples + (channels - 1) * samples_of_channel();
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE Index sent_stride() const { return sent_times + longest_lag; }
  [[nodiscard]] GPUPROC_HOST_DEVICE Index moment_values() const {
    return Index{most_lit + 2} * (most_lit + 1);
  }
};

/// Pulses that differ only in their values: the same samples are usable, and the same are sent. So
/// their products have the same weights, and the normal matrix needs only the moments of their
/// codes, which cost far less than each pulse's own share of it.
struct PulseGroup {
  int begin;  ///< The group's first index in LagBatch::order.
  int end;
  int first_time;  ///< The time of the first product of these pulses.
  int end_time;
  int moments;  ///< The group's index in LagScratch::moments; negative if it has no moments.
};

struct LagBatch {
  const Complex64* samples;  ///< (pulses, sample_stride)
  const Complex64* sent;     ///< (pulses, sent_stride)
  /// Has the shape of `samples`. Each is an index into inverse_powers; negative if unusable.
  const int* places;
  const double* inverse_powers;
  const int* order;  ///< The valid pulses, group by group. Groups with moments come first.
  const PulseGroup* groups;
  int pulses;
  int group_count;
  int groups_with_moments;
  int slices;  ///< The right side is summed in this many parts.
};

/// The lit times of one group and lag, as a few ranges that may include short pauses.
struct LitRuns {
  static constexpr int kMost = 15;
  int count;
  int begins[kMost];
  int ends[kMost];
};

struct LagScratch {
  int* lit_before;      ///< (groups, lags, sent_times + 1): the lit times before each time.
  LitRuns* runs;        ///< (groups, lags)
  float* weights;       ///< (groups, lags, times); zero for a product that is left out.
  Complex128* running;  ///< (lags, pulses, most_lit + 1): sums of the first lit products of x.
  /// (groups_with_moments, lags, moment_values): the sums over pulses of conj running[i] *
  /// running[j], and in the last row, of running[j].
  Complex128* moments;
  Complex128* right_sides;  ///< (slices, lags, gates + 1)
};

/// Adds a batch's products to each lag's system. Its border is the background.
struct AddProductsKernel {
  LagGrid grid;
  LagBatch batch;
  LagScratch scratch;
  Complex128* systems;
};

/// What a solution says of one gate or of the background, in the unit of the frames.
struct LagUnknown {
  Complex128 value;
  double variance;     ///< If all products had independent errors; NaN if it is not determined.
  double information;  ///< The unknown's element on the diagonal of the normal matrix.
  double excess;       ///< The measured variance over that one; negative or NaN if it is not known.
};

/// Solves each lag's system, which it overwrites. What cannot be determined is NaN.
struct SolveLagsKernel {
  LagGrid grid;
  Complex128* systems;
  double power;    ///< The samples were divided by the root of this.
  Complex64* acf;  ///< (shown_gates, lags), as is `variance`.
  float* variance;
  Complex64* background;  ///< (lags), as are the rest.
  float* background_variance;
  Index* singular;  ///< Unknowns that products do see, but cannot tell apart.
  // If set, these get a copy of the eliminated systems, and the solutions as (lags, gates + 1).
  Complex128* factors = nullptr;
  LagUnknown* unknowns = nullptr;
};

void run_on_cpu(const AddProductsKernel& kernel, ThreadPool& pool);
void run_on_cuda(const AddProductsKernel& kernel, CUstream_st* stream);
void run_on_cpu(const SolveLagsKernel& kernel, ThreadPool& pool);
void run_on_cuda(const SolveLagsKernel& kernel, CUstream_st* stream);

}  // namespace gpuproc
