#include "kernels/spectrum/four_step.hpp"

#include <cstring>

#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/fft/constants.hpp"
#include "kernels/fused/butterfly.hpp"

// The lanes are independent, and must stay a loop until the vectoriser has seen them.
#ifdef __clang__
#define GPUPROC_EACH_LANE
#else
#define GPUPROC_EACH_LANE _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

namespace gpuproc {
namespace {

using Lanes = FourStep::Lanes;
constexpr int kLanes = FourStep::kLanes;

std::vector<int> radices_of(Index length) {
  std::vector<int> radices;
  for (const int radix : {5, 3, 8, 4, 2}) {
    for (; length % radix == 0 && (radix != 8 || length != 16); length /= radix)
      radices.push_back(radix);
  }
  return length == 1 ? radices : std::vector<int>();
}

template <int Radix, bool Last>
GPUPROC_HOST_DEVICE void butterflies(Lanes* values, Index length, Index span,
                                     const Complex64* twiddles) {
  for (Lanes* part = values; part < values + length; part += Radix * span) {
    for (Index place = 0; place < span; ++place) {
      Lanes* first = part + place;
      Complex64 factors[Radix];
      GPUPROC_UNROLL
      for (int k = 1; k < Radix; ++k) factors[k] = twiddles[place * (Radix - 1) + k - 1];
      GPUPROC_EACH_LANE
      for (int lane = 0; lane < kLanes; ++lane) {
        Complex64 x[Radix];
        GPUPROC_UNROLL
        for (int k = 0; k < Radix; ++k) x[k] = {first[k * span].re[lane], first[k * span].im[lane]};
        fused::dft(x);
        GPUPROC_UNROLL
        for (int k = 0; k < Radix; ++k) {
          if (k > 0 && !Last) x[k] = x[k] * factors[k];
          first[k * span].re[lane] = x[k].re;
          first[k * span].im[lane] = x[k].im;
        }
      }
    }
  }
}

template <int Radix>
GPUPROC_VECTORISED __attribute__((flatten)) void pass(Lanes* values, Index length, Index span,
                                                      const Complex64* twiddles) {
  span == 1 ? butterflies<Radix, true>(values, length, 1, twiddles)
            : butterflies<Radix, false>(values, length, span, twiddles);
}

/// `matrix` is (groups of columns, rows). Lanes past the last column hold what follows it.
GPUPROC_VECTORISED void load_products(const Complex64* samples, const Complex64* code, Index count,
                                      Extent shape, Lanes* matrix) {
  for (Index row = 0; row < shape.rows; ++row) {
    Lanes* to = matrix + row;
    for (Index j = row * shape.columns; j < (row + 1) * shape.columns;
         j += kLanes, to += shape.rows) {
      const auto multiply = [&](Index lane) {
        const Complex64 product = samples[j + lane] * code[j + lane];
        to->re[lane] = product.re;
        to->im[lane] = product.im;
      };
      if (j + kLanes <= count) {
        GPUPROC_EACH_LANE
        for (int lane = 0; lane < kLanes; ++lane) multiply(lane);
      } else {
        *to = {};
        for (Index lane = 0; lane < count - j; ++lane) multiply(lane);
      }
    }
  }
}

constexpr int kSquare = 8;

using Row = float __attribute__((vector_size(kSquare * sizeof(float)), may_alias));

/// Stores a square's columns in one part of `to`, from a lane on. Compilers would move them singly.
GPUPROC_HOST_DEVICE void store_transposed(Row (&rows)[kSquare], float (Lanes::*part)[kLanes],
                                          Lanes* to, int to_lane) {
  GPUPROC_UNROLL
  for (int i = 0; i < kSquare; i += 4) {
    const Row low = __builtin_shufflevector(rows[i], rows[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    const Row high = __builtin_shufflevector(rows[i], rows[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    const Row next_low =
        __builtin_shufflevector(rows[i + 2], rows[i + 3], 0, 8, 1, 9, 4, 12, 5, 13);
    const Row next_high =
        __builtin_shufflevector(rows[i + 2], rows[i + 3], 2, 10, 3, 11, 6, 14, 7, 15);
    rows[i] = __builtin_shufflevector(low, next_low, 0, 1, 8, 9, 4, 5, 12, 13);
    rows[i + 1] = __builtin_shufflevector(low, next_low, 2, 3, 10, 11, 6, 7, 14, 15);
    rows[i + 2] = __builtin_shufflevector(high, next_high, 0, 1, 8, 9, 4, 5, 12, 13);
    rows[i + 3] = __builtin_shufflevector(high, next_high, 2, 3, 10, 11, 6, 7, 14, 15);
  }
  GPUPROC_UNROLL
  for (int i = 0; i < 4; ++i) {
    const Row low = __builtin_shufflevector(rows[i], rows[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    const Row high = __builtin_shufflevector(rows[i], rows[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    std::memcpy(to[i].*part + to_lane, &low, sizeof(Row));
    std::memcpy(to[i + 4].*part + to_lane, &high, sizeof(Row));
  }
}

/// Makes `count` rows of a group of columns into the lanes of `turned`, one for each column.
GPUPROC_VECTORISED void turn(const Lanes* columns, const int* places, const Lanes* twiddles,
                             Index count, Lanes* __restrict turned) {
  for (int first = 0; first < kLanes; first += kSquare) {
    for (int lane = 0; lane < kLanes; lane += kSquare) {
      Row re[kSquare];
      Row im[kSquare];
      GPUPROC_UNROLL
      for (int i = 0; i < kSquare; ++i) {
        const Index from = std::min<Index>(first + i, count - 1);
        const Row a = *reinterpret_cast<const Row*>(columns[places[from]].re + lane);
        const Row b = *reinterpret_cast<const Row*>(columns[places[from]].im + lane);
        const Row c = *reinterpret_cast<const Row*>(twiddles[from].re + lane);
        const Row d = *reinterpret_cast<const Row*>(twiddles[from].im + lane);
        re[i] = a * c - b * d;
        im[i] = a * d + b * c;
      }
      store_transposed(re, &Lanes::re, turned + lane, first);
      store_transposed(im, &Lanes::im, turned + lane, first);
    }
  }
}

GPUPROC_VECTORISED void add_lanes(const Lanes* rows, const int* places, Extent shape, Index count,
                                  float weight, double* sums) {
  for (Index k = 0; k < shape.columns; ++k, sums += shape.rows) {
    const Lanes& bins = rows[places[k]];
    const auto add = [&](Index lane) {
      sums[lane] += weight * power(Complex64{bins.re[lane], bins.im[lane]});
    };
    if (count == kLanes) {
      GPUPROC_EACH_LANE
      for (int lane = 0; lane < kLanes; ++lane) add(lane);
    } else {
      for (Index lane = 0; lane < count; ++lane) add(lane);
    }
  }
}

Index padded_size(Extent shape) {
  return round_up(shape.rows, kLanes) * round_up(shape.columns, kLanes);
}

}  // namespace

FourStep::Passes::Passes(Index length) : radices(radices_of(length)), places(length) {
  Index span = length;
  for (const int radix : radices) {
    const Index found = length / span;  // The frequencies that the passes before tell apart.
    span /= radix;
    for (Index place = 0; place < span; ++place) {
      for (Index k = 1; k < radix; ++k) twiddles.push_back(unit_root(place * k, span * radix));
    }
    for (Index k = 0; k < length; ++k) places[k] += static_cast<int>(k / found % radix * span);
  }
}

void FourStep::Passes::run(Lanes* values) const {
  const Complex64* own = twiddles.data();
  Index span = length_of(places);
  for (const int radix : radices) {
    span /= radix;
    if (radix == 2) pass<2>(values, length_of(places), span, own);
    if (radix == 3) pass<3>(values, length_of(places), span, own);
    if (radix == 4) pass<4>(values, length_of(places), span, own);
    if (radix == 5) pass<5>(values, length_of(places), span, own);
    if (radix == 8) pass<8>(values, length_of(places), span, own);
    own += span * (radix - 1);
  }
}

std::optional<Extent> FourStep::shape_for(Index length) {
  constexpr Index kShortest = 2000;
  constexpr Index kLongestSide = 320;  // Its lanes fill the fastest cache.
  if (length < kShortest || radices_of(length).empty()) return {};
  std::optional<Extent> best;
  for (Index rows = kLanes; rows <= kLongestSide; ++rows) {
    const Extent shape{rows, length / rows};
    if (length % rows != 0 || shape.columns > kLongestSide) continue;
    if (!best || padded_size(shape) < padded_size(*best)) best = shape;
  }
  return best;
}

Index FourStep::scratch_for(Extent shape) {
  return padded_size(shape) / kLanes + round_up(shape.columns, kLanes);
}

FourStep::FourStep(Extent shape) : shape_(shape), columns_(shape.rows), rows_(shape.columns) {
  for (Index first = 0; first < shape.columns; first += kLanes) {
    for (Index row = 0; row < shape.rows; ++row) {
      Lanes& lanes = twiddles_.emplace_back();
      for (int lane = 0; lane < kLanes; ++lane) {
        const Complex64 root = unit_root(row * (first + lane), shape.rows * shape.columns);
        lanes.re[lane] = root.re;
        lanes.im[lane] = root.im;
      }
    }
  }
}

void FourStep::add_one(const PulseBatch& batch, Index pulse, Index gate, double* sums,
                       Lanes* scratch) const {
  const float weight = batch.weight(pulse, gate);
  if (weight == 0) return;
  const Index groups = divide_up(shape_.columns, kLanes);
  Lanes* turned = scratch + groups * shape_.rows;
  load_products(batch.samples + pulse * batch.sample_stride + batch.gate_offsets[gate],
                batch.codes + pulse * batch.code_length, batch.code_length, shape_, scratch);
  for (Index group = 0; group < groups; ++group) columns_.run(scratch + group * shape_.rows);
  for (Index first = 0; first < shape_.rows; first += kLanes) {
    const Index count = std::min<Index>(kLanes, shape_.rows - first);
    for (Index group = 0; group < groups; ++group) {
      turn(scratch + group * shape_.rows, &columns_.places[first],
           &twiddles_[group * shape_.rows + first], count, turned + group * kLanes);
    }
    rows_.run(turned);
    add_lanes(turned, rows_.places.data(), shape_, count, weight, sums + first);
  }
}

void FourStep::add_power(const PulseBatch& batch, double* sums, bool first, Lanes* scratch,
                         int workers, ThreadPool& pool) const {
  // Some gates share each pulse while it is in the cache, which must hold their sums too.
  const Index length = shape_.rows * shape_.columns;
  const Index together = std::clamp<Index>(64 * kKiB / length, 1, divide_up(batch.gates, workers));
  pool.for_each_on_workers(divide_up(batch.gates, together), workers, [&](Index i, int worker) {
    const Range gates = piece({0, batch.gates}, together, i);
    if (first) std::fill_n(sums + gates.begin * length, gates.size() * length, 0.0);
    for (Index pulse = 0; pulse < batch.pulses; ++pulse) {
      for (Index gate = gates.begin; gate < gates.end; ++gate) {
        add_one(batch, pulse, gate, sums + gate * length, scratch + worker * scratch_for(shape_));
      }
    }
  });
}

}  // namespace gpuproc
