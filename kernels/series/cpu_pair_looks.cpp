#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#include "core/vectorise.hpp"
#include "kernels/covariance/cpu_tasks.hpp"
#include "kernels/series/pair_looks.hpp"

namespace gpuproc::polsar {
namespace {

constexpr Index kPairColumns = 512;
constexpr Index kPairLanes = 8;

/// The vectors are spelled out, since the vectoriser would part real from imaginary numbers with
/// shuffles across a register's halves, which take longer than all the arithmetic.
using EightFloats = float __attribute__((vector_size(kPairLanes * sizeof(float))));
using EightWords = std::int32_t __attribute__((vector_size(kPairLanes * sizeof(float))));
/// The elements of one C2.
using FourFloats = float __attribute__((vector_size(4 * sizeof(float))));

/// Eight neighbouring samples. The lanes hold numbers 0, 1, 4, 5, 2, 3, 6 and 7.
struct EightSamples {
  GPUPROC_HOST_DEVICE explicit EightSamples(const float* samples) {
    EightFloats low;
    EightFloats high;
    std::memcpy(&low, samples, sizeof low);
    std::memcpy(&high, samples + kPairLanes, sizeof high);
    re = __builtin_shufflevector(low, high, 0, 2, 8, 10, 4, 6, 12, 14);
    im = __builtin_shufflevector(low, high, 1, 3, 9, 11, 5, 7, 13, 15);
  }

  EightFloats re;
  EightFloats im;
};

/// The sums down eight columns of two dates.
class EightColumns {
 public:
  /// A pixel that either date lacks counts as zero.
  GPUPROC_HOST_DEVICE void add(const float* first, const float* second) {
    const EightSamples a(first);
    const EightSamples b(second);
    const EightFloats terms[]{a.re * a.re + a.im * a.im, a.re * b.re + a.im * b.im,
                              a.im * b.re - a.re * b.im, b.re * b.re + b.im * b.im};
    const EightWords is_present = (terms[0] > 0) & (terms[3] > 0) &
                                  (terms[0] + terms[3] <= std::numeric_limits<float>::max());
    GPUPROC_UNROLLED
    for (int e = 0; e < 4; ++e) sums_[e] += EightFloats(EightWords(terms[e]) & is_present);
  }

  /// Adds the last `count` columns of a row, beyond which nothing may be read.
  GPUPROC_HOST_DEVICE void add_fewer(const float* first, const float* second, Index count) {
    float padded[2][2 * kPairLanes]{};
    std::copy_n(first, 2 * count, padded[0]);
    std::copy_n(second, 2 * count, padded[1]);
    add(padded[0], padded[1]);
  }

  /// Stores the sums as a matrix for each column, in the columns' order.
  GPUPROC_HOST_DEVICE void store(FourFloats* columns) const {
    const auto& [a, b, c, d] = sums_;
    store_four(__builtin_shufflevector(a, b, 0, 8, 1, 9, 4, 12, 5, 13),
               __builtin_shufflevector(c, d, 0, 8, 1, 9, 4, 12, 5, 13), columns);
    store_four(__builtin_shufflevector(a, b, 2, 10, 3, 11, 6, 14, 7, 15),
               __builtin_shufflevector(c, d, 2, 10, 3, 11, 6, 14, 7, 15), columns + 4);
  }

 private:
  /// `front` has the first two elements of each column, and `back` the others.
  GPUPROC_HOST_DEVICE static void store_four(const EightFloats& front, const EightFloats& back,
                                             FourFloats* columns) {
    const EightFloats even = __builtin_shufflevector(front, back, 0, 1, 8, 9, 4, 5, 12, 13);
    const EightFloats odd = __builtin_shufflevector(front, back, 2, 3, 10, 11, 6, 7, 14, 15);
    columns[0] = __builtin_shufflevector(even, even, 0, 1, 2, 3);
    columns[1] = __builtin_shufflevector(odd, odd, 0, 1, 2, 3);
    columns[2] = __builtin_shufflevector(even, even, 4, 5, 6, 7);
    columns[3] = __builtin_shufflevector(odd, odd, 4, 5, 6, 7);
  }

  EightFloats sums_[4]{};
};

/// Sums down the rows of looks that start with this `run` of pixels.
GPUPROC_HOST_DEVICE void sum_pair_down(const LookKernel& kernel, Range run, FourFloats* down) {
  const Index pitch = 2 * kernel.columns * kernel.looks.columns;
  const Index end = kernel.looks.rows * pitch;
  const float* first = kernel.pixels.data + kernel.pixels.placement.offset[0] + 2 * run.begin;
  const float* second = kernel.pixels.data + kernel.pixels.placement.offset[1] + 2 * run.begin;
  Index done = 0;
  for (; done + kPairLanes <= run.size(); done += kPairLanes) {
    EightColumns sums;
    for (Index i = 2 * done; i < end; i += pitch) sums.add(first + i, second + i);
    sums.store(down + done);
  }
  if (done == run.size()) return;
  EightColumns sums;
  for (Index i = 2 * done; i < end; i += pitch)
    sums.add_fewer(first + i, second + i, run.size() - done);
  sums.store(down + done);
}

GPUPROC_HOST_DEVICE FourFloats sum_pair_across(const FourFloats* down, Index count) {
  FourFloats sum{};
  Index i = 0;
  for (; i + 4 <= count; i += 4) sum += (down[i] + down[i + 1]) + (down[i + 2] + down[i + 3]);
  for (; i < count; ++i) sum += down[i];
  return sum;
}

GPUPROC_VECTORISED void sum_pair(const LookKernel& kernel, Index row, Range cells) {
  const Extent looks = kernel.looks;
  const Index origin =
      ((row - kernel.rows.begin) * looks.rows * kernel.columns + cells.begin) * looks.columns;
  const Range columns{origin, origin + cells.size() * looks.columns};
  float* out = kernel.cells.at(0, row) + cells.begin;
  const Index pitch = kernel.cells.plane_pitch;
  FourFloats down[kPairColumns];
  FourFloats earlier{};
  // Only a lone cell is ever wider than `down`.
  for (Index part = 0; part < divide_up(columns.size(), kPairColumns); ++part) {
    const Range run = piece(columns, kPairColumns, part);
    sum_pair_down(kernel, run, down);
    const Index per_cell = run.size() / cells.size();
    FourFloats sum{};
    for (Index cell = 0; cell < cells.size(); ++cell) {
      sum = earlier + sum_pair_across(down + cell * per_cell, per_cell);
      GPUPROC_UNROLLED
      for (int e = 0; e < 4; ++e) out[e * pitch + cell] = sum[e];
    }
    earlier = sum;
  }
}

}  // namespace

void run_on_cpu(const PairLookKernel& kernel, ThreadPool& pool) {
  const Index cells = std::clamp<Index>(kPairColumns / kernel.looks.columns, 1, kernel.columns);
  // A pixel takes about a quarter of the time that tasks are sized for.
  const Index cost = divide_up(cells * kernel.looks.rows * kernel.looks.columns, 4);
  for_each_strip(pool, kernel.rows, kernel.columns, cells, cost,
                 [&](Index row, Range columns) { sum_pair(kernel, row, columns); });
}

}  // namespace gpuproc::polsar
