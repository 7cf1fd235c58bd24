#include "kernels/fft/cpu_fft.hpp"

#include "core/vectorise.hpp"
#include "kernels/fft/constants.hpp"
#include "kernels/fft/split_fft.hpp"

namespace gpuproc {
namespace {

using lanes::Half;
using lanes::half_at;
using lanes::kHalf;
using lanes::kLanes;
using lanes::LaneFft;
using lanes::Lanes;
using lanes::SplitFft;

/// The split of the series itself, or where that costs more, of a convolution of twice its length.
/// The cost is then that of Bluestein's whole method.
SplitFft::Shape cheapest_shape(Index length) {
  constexpr int kCandidates = 6;
  constexpr double kChirpCost = 20;
  std::optional<SplitFft::Shape> best = SplitFft::shape_for(length);
  if (next_smooth(length) == length) return *best;
  Index longer = 2 * length - 2;
  for (int i = 0; i < kCandidates; ++i) {
    longer = next_smooth(longer + 1);
    SplitFft::Shape shape = SplitFft::shape_for(longer).value();
    shape.cost = 2 * shape.cost + kChirpCost * static_cast<double>(length);
    if (!best || shape.cost < best->cost) best = shape;
  }
  return *best;
}

bool goes_side_by_side(Index length, double cost_alone) {
  if (length > CpuFft::kLongestShort) return false;
  const std::optional<double> cost = LaneFft::cost(length);
  return cost && *cost * static_cast<double>(length) < cost_alone;
}

/// Writes the input's `count` values. `to` may be the values.
GPUPROC_VECTORISED void form(const FftInput input, Complex64* to) {
  const float sign = input.conjugate ? -1 : 1;
  const auto value = [&](Index j) {
    return Complex64{input.values[j].re, input.values[j].im * sign};
  };
  if (input.factors == nullptr) {
    if (input.values == to && !input.conjugate) return;
    GPUPROC_EACH_LANE
    for (Index j = 0; j < input.count; ++j) {
      const Complex64 copy = value(j);
      to[j].re = copy.re;
      to[j].im = copy.im;
    }
    return;
  }
  GPUPROC_EACH_LANE
  for (Index j = 0; j < input.count; ++j) {
    const Complex64 product = value(j) * input.factors[j];
    to[j].re = product.re;
    to[j].im = product.im;
  }
}

/// A square of floats holds this many points of half of the series.
constexpr int kSquarePoints = kHalf / 2;

/// `series` is (kLanes, stride).
GPUPROC_VECTORISED void to_lanes(const Complex64* series, Index stride, Index length,
                                 Lanes* __restrict values) {
  for (Index j = 0; j < length; j += kSquarePoints) {
    for (int lane = 0; lane < kLanes; lane += kHalf) {
      Half square[kHalf];
      GPUPROC_UNROLL
      for (int i = 0; i < kHalf; ++i) square[i] = half_at(series + (lane + i) * stride + j);
      lanes::transpose(square);
      GPUPROC_UNROLL
      for (Index i = 0; i < kSquarePoints; ++i) {
        half_at(values[j + i].re + lane) = square[2 * i];
        half_at(values[j + i].im + lane) = square[2 * i + 1];
      }
    }
  }
}

GPUPROC_VECTORISED void from_lanes(const Lanes* values, const int* places, Index length,
                                   Index stride, Complex64* __restrict bins) {
  for (Index k = 0; k < length; k += kSquarePoints) {
    for (int lane = 0; lane < kLanes; lane += kHalf) {
      Half square[kHalf];
      GPUPROC_UNROLL
      for (Index i = 0; i < kSquarePoints; ++i) {
        const Lanes& from = values[places[std::min(k + i, length - 1)]];
        square[2 * i] = half_at(from.re + lane);
        square[2 * i + 1] = half_at(from.im + lane);
      }
      lanes::transpose(square);
      GPUPROC_UNROLL
      for (int i = 0; i < kHalf; ++i) half_at(bins + (lane + i) * stride + k) = square[i];
    }
  }
}

/// Aligned memory that is not set to zero.
auto new_lanes(Index values) {
  return std::make_unique_for_overwrite<Lanes[]>(divide_up(values, kLanes));
}

Index room_for(const SplitFft::Shape& shape) { return CpuFft::padded(shape.length()); }

}  // namespace

CpuFft::Needs CpuFft::needs(Index length) {
  const SplitFft::Shape shape = cheapest_shape(length);
  const Index chirps = shape.length() == length ? 0 : length + shape.length();
  return {.scratch = room_for(shape) + shape.work() * kLanes, .tables = shape.tables() + chirps};
}

CpuFft::CpuFft(Index length) : length_(length), scratch_(needs(length).scratch) {
  const SplitFft::Shape shape = cheapest_shape(length);
  split_ = std::make_unique<SplitFft>(shape);
  if (goes_side_by_side(length, shape.cost)) side_by_side_ = std::make_unique<LaneFft>(length);
  if (shape.length() == length) return;
  const Index longer = shape.length();
  const float scale = 1 / static_cast<float>(longer);
  chirp_.resize(length);
  chirp_spectrum_.resize(longer);
  for (Index n = 0; n < length; ++n) {
    // The second half repeats the first backwards, with the sign of (-1)^length.
    chirp_[n] = 2 * n <= length ? unit_root(n * n, 2 * length)
                                : chirp_[length - n] * (length % 2 == 0 ? 1.0F : -1.0F);
    chirp_spectrum_[n] = chirp_spectrum_[n == 0 ? 0 : longer - n] = chirp_[n] * scale;
  }
  (*split_)({chirp_spectrum_.data(), longer}, chirp_spectrum_.data(),
            new_lanes(shape.work() * kLanes).get());
}

CpuFft::~CpuFft() = default;

void CpuFft::operator()(const FftInput& input, Complex64* bins, Complex64* scratch) const {
  const Index longer = length_of(chirp_spectrum_);
  auto* work = reinterpret_cast<Lanes*>(scratch + padded(std::max(length_, longer)));
  if (longer == 0) return (*split_)(input, bins, work);
  // The inverse transform is a forward one between two conjugations.
  form(input, scratch);
  (*split_)({scratch, input.count, chirp_.data()}, scratch, work);
  (*split_)({scratch, longer, chirp_spectrum_.data(), true}, scratch, work);
  form({scratch, length_, chirp_.data(), true}, bins);
}

std::vector<Complex64> CpuFft::operator()(std::vector<Complex64> series) const {
  (*this)({series.data(), length_}, series.data(),
          reinterpret_cast<Complex64*>(new_lanes(scratch_).get()));
  return series;
}

void CpuFft::for_each(Range series, Complex64* scratch, const Describe& describe,
                      const Use& use) const {
  if (!side_by_side_) {
    for (Index i = series.begin; i < series.end; ++i) {
      (*this)(describe(i, scratch), scratch, scratch);
      use(i, scratch);
    }
    return;
  }
  // Rows that are a power of two apart would share their cache sets.
  constexpr Index kSkew = 8;
  const Index stride = padded(length_) + kSkew;
  alignas(Lanes) Complex64 rows[kLanes * (kLongestShort + kSkew)];
  Lanes values[kLongestShort];
  for (Index first = series.begin; first < series.end; first += kLanes) {
    const Index count = std::min<Index>(kLanes, series.end - first);
    for (Index i = 0; i < count; ++i) {
      Complex64* row = rows + i * stride;
      const FftInput input = describe(first + i, row);
      form(input, row);
      std::fill(row + input.count, row + round_up(length_, kSquarePoints), Complex64{});
    }
    std::fill(rows + count * stride, rows + kLanes * stride, Complex64{});
    to_lanes(rows, stride, length_, values);
    (*side_by_side_)(values);
    from_lanes(values, side_by_side_->places(), length_, stride, rows);
    for (Index i = 0; i < count; ++i) use(first + i, rows + i * stride);
  }
}

}  // namespace gpuproc
