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
  // With a minus, GCC 12 fuses a complex product for AVX-512 although it is told not to. The bits
  // would then differ from those of to_lanes().
  const float opposite = input.conjugate ? 1 : -1;
  GPUPROC_EACH_LANE
  for (Index j = 0; j < input.count; ++j) {
    const Complex64 z = input.values[j];
    const Complex64 factor = input.factors[j];
    to[j].re = z.re * factor.re + z.im * opposite * factor.im;
    to[j].im = z.re * factor.im + z.im * sign * factor.re;
  }
}

/// A square of floats holds this many points of half of the series.
constexpr int kSquarePoints = kHalf / 2;

/// Room for a series in each lane.
struct LaneRows {
  /// Rows that are a power of two apart would share their cache sets.
  static constexpr Index kSkew = 8;

  explicit LaneRows(Index length) : stride(CpuFft::padded(length) + kSkew) {}
  [[nodiscard]] Complex64* operator[](Index lane) { return values + lane * stride; }

  Index stride;
  alignas(Lanes) Complex64 values[kLanes * (CpuFft::kLongestShort + kSkew)];
};

/// The inputs differ only in their values, of which they have at least kSquarePoints.
GPUPROC_VECTORISED void to_lanes(const FftInput (&inputs)[kLanes], Lanes* __restrict values) {
  const Index count = inputs[0].count;
  const Complex64* factors = inputs[0].factors;
  for (Index next = 0; next < count; next += kSquarePoints) {
    const Index j = std::min(next, count - kSquarePoints);
    for (int lane = 0; lane < kLanes; lane += kHalf) {
      Half square[kHalf];
      GPUPROC_UNROLL
      for (int i = 0; i < kHalf; ++i) square[i] = half_at(inputs[lane + i].values + j);
      lanes::transpose(square);
      GPUPROC_UNROLL
      for (Index i = 0; i < kSquarePoints; ++i) {
        lanes::Halves point{square[2 * i], square[2 * i + 1]};
        if (factors != nullptr) point = point * factors[j + i];
        half_at(values[j + i].re + lane) = point.re;
        half_at(values[j + i].im + lane) = point.im;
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
  // Planning asks again and again, and the search for a shape takes as long as a transform.
  thread_local std::pair<Index, SplitFft::Shape> last;
  if (last.first != length) last = {length, cheapest_shape(length)};
  const SplitFft::Shape& shape = last.second;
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

std::vector<Complex64> CpuFft::bins_of(const FftInput& input) const {
  std::vector<Complex64> bins(length_);
  (*this)(input, bins.data(), reinterpret_cast<Complex64*>(new_lanes(scratch_).get()));
  return bins;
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
  LaneRows rows(length_);
  for_each_in_lanes(series, describe, [&](Range some, const Lanes* bins) {
    from_lanes(bins, side_by_side_->places(), length_, rows.stride, rows[0]);
    for (Index i = some.begin; i < some.end; ++i) use(i, rows[i - some.begin]);
  });
}

void CpuFft::for_each_in_lanes(Range series, const Describe& describe, const UseLanes& use) const {
  LaneRows rows(length_);
  Lanes values[kLongestShort];
  FftInput inputs[kLanes];
  for (Index first = series.begin; first < series.end; first += kLanes) {
    const Index count = std::min<Index>(kLanes, series.end - first);
    bool are_alike = true;
    for (Index i = 0; i < count; ++i) {
      // Copying the description would stall on the stores that have just made it.
      new (&inputs[i]) FftInput(describe(first + i, rows[i]));
      are_alike = are_alike && !inputs[i].conjugate && inputs[i].count == inputs[0].count &&
                  inputs[i].factors == inputs[0].factors;
    }
    if (!are_alike || inputs[0].count < kSquarePoints) {
      const Index whole = round_up(length_, kSquarePoints);
      for (Index i = 0; i < count; ++i) {
        form(inputs[i], rows[i]);
        std::fill(rows[i] + inputs[i].count, rows[i] + whole, Complex64{});
        inputs[i] = {rows[i], whole};
      }
    }
    std::fill(inputs + count, inputs + kLanes, inputs[0]);
    to_lanes(inputs, values);
    std::fill(values + std::min(inputs[0].count, length_), values + length_, Lanes{});
    (*side_by_side_)(values);
    use({first, first + count}, values);
  }
}

}  // namespace gpuproc
