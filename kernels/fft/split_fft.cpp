#include "kernels/fft/split_fft.hpp"

#include "core/vectorise.hpp"
#include "kernels/fft/constants.hpp"

namespace gpuproc::lanes {
namespace {

GPUPROC_HOST_DEVICE void store(const Lanes& lanes, Complex64* values) {
  GPUPROC_UNROLL
  for (int lane = 0; lane < kLanes; lane += kHalf) {
    const auto [re, im] = halves_at(lanes, lane);
    half_at(values + lane) = __builtin_shufflevector(re, im, 0, 8, 1, 9, 4, 12, 5, 13);
    half_at(values + lane + kHalf / 2) =
        __builtin_shufflevector(re, im, 2, 10, 3, 11, 6, 14, 7, 15);
  }
}

/// Lanes past the last column get what follows it in the series, and are never used.
template <bool Multiply>
GPUPROC_HOST_DEVICE void load_rows(const FftInput input, Extent shape, Index first, Lanes* group) {
  const float sign = input.conjugate ? -1 : 1;
  const auto load_row = [&](const Complex64* values, const Complex64* factors)
      __attribute__((always_inline)) {
    GPUPROC_UNROLL
    for (int lane = 0; lane < kLanes; lane += kHalf) {
      Halves value = load(values + lane);
      value.im *= sign;
      if (Multiply) value = value * load(factors + lane);
      half_at(group->re + lane) = value.re;
      half_at(group->im + lane) = value.im;
    }
  };
  for (Index j = first; j < shape.rows * shape.columns; j += shape.columns, ++group) {
    if (j + kLanes <= input.count) {
      load_row(input.values + j, Multiply ? input.factors + j : nullptr);
    } else if (j >= input.count) {
      for (float* part : {group->re, group->im}) half_at(part) = half_at(part + kHalf) = Half{};
    } else {
      Complex64 values[kLanes] = {};
      Complex64 factors[kLanes] = {};
      std::copy(input.values + j, input.values + input.count, values);
      if (Multiply) std::copy(input.factors + j, input.factors + input.count, factors);
      load_row(values, factors);
    }
  }
}

GPUPROC_VECTORISED void load_columns(const FftInput& input, Extent shape, Index first,
                                     Lanes* group) {
  input.factors != nullptr ? load_rows<true>(input, shape, first, group)
                           : load_rows<false>(input, shape, first, group);
}

/// Twiddles `count` rows of a group of columns, and makes them the lanes of `turned`.
GPUPROC_VECTORISED void turn(const Lanes* group, const int* places, const Lanes* lane_twiddles,
                             const Complex64* group_twiddles, Index count,
                             Lanes* __restrict turned) {
  for (int row = 0; row < kLanes; row += kHalf) {
    for (int lane = 0; lane < kLanes; lane += kHalf) {
      Half re[kHalf];
      Half im[kHalf];
      GPUPROC_UNROLL
      for (int i = 0; i < kHalf; ++i) {
        const Index from = std::min<Index>(row + kOrder[i], count - 1);
        const Complex64 common = group_twiddles[from];
        const Halves value =
            halves_at(group[places[from]], lane) * (halves_at(lane_twiddles[from], lane) * common);
        re[i] = value.re;
        im[i] = value.im;
      }
      transpose(re);
      GPUPROC_UNROLL
      for (int i = 0; i < kHalf; ++i) half_at(turned[lane + kOrder[i]].re + row) = re[i];
      transpose(im);
      GPUPROC_UNROLL
      for (int i = 0; i < kHalf; ++i) half_at(turned[lane + kOrder[i]].im + row) = im[i];
    }
  }
}

/// Lanes past the last row overwrite the bins that follow, but never pass the last bin.
GPUPROC_VECTORISED void store_rows(const Lanes* group, const int* places, Extent shape, Index first,
                                   Complex64* __restrict bins) {
  const Index length = shape.rows * shape.columns;
  for (Index k = first; k < length; k += shape.rows) {
    if (k + kLanes <= length) {
      store(group[*places++], bins + k);
    } else {
      Complex64 last[kLanes];
      store(group[*places++], last);
      std::copy_n(last, length - k, bins + k);
    }
  }
}

}  // namespace

Index SplitFft::Shape::work() const {
  return rows + divide_up(rows, kLanes) * round_up(columns, kLanes);
}

Index SplitFft::Shape::tables() const {
  return rows * (kLanes + divide_up(columns, kLanes)) + 2 * (rows + columns);
}

std::optional<SplitFft::Shape> SplitFft::shape_for(Index length) {
  constexpr double kLoad = 8;
  constexpr double kTurn = 20;
  constexpr double kStore = 6;
  std::optional<Shape> best;
  for (Index side = 1; side * side <= length; ++side) {
    if (length % side != 0) continue;
    for (const Extent shape : {Extent{side, length / side}, Extent{length / side, side}}) {
      const std::optional<double> down = LaneFft::cost(shape.rows);
      const std::optional<double> across = LaneFft::cost(shape.columns);
      if (!down || !across) return {};
      const auto rows = static_cast<double>(round_up(shape.rows, kLanes));
      const auto columns = static_cast<double>(round_up(shape.columns, kLanes));
      const double cost = static_cast<double>(shape.rows) * columns * (kLoad + *down) +
                          rows * columns * kTurn +
                          rows * static_cast<double>(shape.columns) * (*across + kStore);
      if (!best || cost < best->cost) best = {shape, cost};
    }
  }
  return best;
}

SplitFft::SplitFft(Extent shape)
    : shape_(shape), columns_(shape.rows), rows_(shape.columns), lane_twiddles_(shape.rows) {
  const Index length = shape.rows * shape.columns;
  for (Index row = 0; row < shape.rows; ++row) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const Complex64 root = unit_root(row * (lane / kHalf * kHalf + kOrder[lane % kHalf]), length);
      lane_twiddles_[row].re[lane] = root.re;
      lane_twiddles_[row].im[lane] = root.im;
    }
  }
  group_twiddles_.reserve(divide_up(shape.columns, kLanes) * shape.rows);
  for (Index first = 0; first < shape.columns; first += kLanes) {
    for (Index row = 0; row < shape.rows; ++row)
      group_twiddles_.push_back(unit_root(row * first, length));
  }
}

void SplitFft::operator()(const FftInput& input, Complex64* bins, Lanes* work) const {
  const Index stride = round_up(shape_.columns, kLanes);
  Lanes* group = work;
  Lanes* turned = work + shape_.rows;  // (groups of rows, stride)
  const Complex64* twiddles = group_twiddles_.data();
  for (Index column = 0; column < shape_.columns; column += kLanes, twiddles += shape_.rows) {
    load_columns(input, shape_, column, group);
    columns_(group);
    for (Index row = 0; row < shape_.rows; row += kLanes) {
      turn(group, columns_.places() + row, &lane_twiddles_[row], twiddles + row, shape_.rows - row,
           turned + row / kLanes * stride + column);
    }
  }
  // The last group goes first, so that the others overwrite what its spare lanes have stored.
  for (Index rows = divide_up(shape_.rows, kLanes) - 1; rows >= 0; --rows) {
    rows_(turned + rows * stride);
    store_rows(turned + rows * stride, rows_.places(), shape_, rows * kLanes, bins);
  }
}

}  // namespace gpuproc::lanes
