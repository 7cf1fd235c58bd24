#include "kernels/fft/lane_fft.hpp"

#include <cmath>

#include "core/vectorise.hpp"
#include "kernels/fft/constants.hpp"
#include "kernels/fused/butterfly.hpp"

namespace gpuproc::lanes {
namespace {

constexpr int kLargestUnrolled = 8;
/// Beyond it, Bluestein's method is always faster than a direct sum.
constexpr int kLargestPrime = 127;
/// This many Lanes fill the fastest cache.
constexpr Index kCachedLength = 256;

/// Odd radices come last, since spans that are powers of two would share their cache sets.
std::optional<std::vector<int>> radices_of(Index length) {
  std::vector<int> radices;
  const auto take = [&](int radix) {
    for (; length % radix == 0; length /= radix) {
      if (radix == 8 && length % 32 == 16) return;  // Two passes of 4 beat those of 8 and 2.
      radices.push_back(radix);
    }
  };
  for (const int radix : {8, 4, 6, 2}) take(radix);
  for (int radix = 3; radix <= kLargestPrime && length > 1; radix += 2) take(radix);
  if (length > 1) return {};
  return radices;
}

template <int Radix, bool Last>
GPUPROC_VECTORISED __attribute__((flatten)) void butterflies(Lanes* values, Index length,
                                                             Index span,
                                                             const Complex64* twiddles) {
  if (Last) span = 1;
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
void unrolled_pass(Lanes* values, Index length, Index span, const Complex64* twiddles) {
  span == 1 ? butterflies<Radix, true>(values, length, 1, twiddles)
            : butterflies<Radix, false>(values, length, span, twiddles);
}

/// The real and then the imaginary parts of Lanes, as four vectors.
struct Parts {
  static constexpr int kCount = 4;
  Half halves[kCount];
};

GPUPROC_HOST_DEVICE Parts& parts_of(Lanes& lanes) { return *reinterpret_cast<Parts*>(&lanes); }

/// Sets `to` to (a + sign i b) * factor.
GPUPROC_HOST_DEVICE void store_crossed(const Parts& a, const Parts& b, float sign, Complex64 factor,
                                       Parts& to) {
  GPUPROC_UNROLL
  for (int i = 0; i < 2; ++i) {
    const Half re = a.halves[i] - b.halves[i + 2] * sign;
    const Half im = a.halves[i + 2] + b.halves[i] * sign;
    to.halves[i] = re * factor.re - im * factor.im;
    to.halves[i + 2] = re * factor.im + im * factor.re;
  }
}

/// A direct sum, in which the bins k and prime - k share their products, as do the values j and
/// prime - j.
GPUPROC_VECTORISED void prime_butterfly(Lanes* first, Index span, int prime, const Complex64* roots,
                                        const Complex64* twiddles) {
  alignas(Lanes) Parts sums[kLargestPrime / 2 + 1];
  alignas(Lanes) Parts differences[kLargestPrime / 2 + 1];
  const Parts start = parts_of(*first);
  for (int j = 1; j <= prime / 2; ++j) {
    const Parts& early = parts_of(first[j * span]);
    const Parts& late = parts_of(first[(prime - j) * span]);
    GPUPROC_UNROLL
    for (int i = 0; i < Parts::kCount; ++i) {
      sums[j].halves[i] = early.halves[i] + late.halves[i];
      differences[j].halves[i] = early.halves[i] - late.halves[i];
      parts_of(*first).halves[i] += sums[j].halves[i];
    }
  }
  for (int k = 1; k <= prime / 2; ++k) {
    Parts cosines;
    Parts sines;
    GPUPROC_UNROLL
    for (int i = 0; i < Parts::kCount; ++i) {
      cosines.halves[i] = start.halves[i];
      sines.halves[i] = Half{};
    }
    for (int j = 1, turn = k; j <= prime / 2; ++j, turn += turn + k < prime ? k : k - prime) {
      GPUPROC_UNROLL
      for (int i = 0; i < Parts::kCount; ++i) {
        cosines.halves[i] += sums[j].halves[i] * roots[turn].re;
        sines.halves[i] += differences[j].halves[i] * roots[turn].im;
      }
    }
    store_crossed(cosines, sines, 1, twiddles[k - 1], parts_of(first[k * span]));
    store_crossed(cosines, sines, -1, twiddles[prime - k - 1], parts_of(first[(prime - k) * span]));
  }
}

}  // namespace

std::optional<double> LaneFft::cost(Index length) {
  const auto radices = radices_of(length);
  if (!radices) return {};
  double cost = 0;
  for (const int radix : *radices) {
    cost += radix <= kLargestUnrolled ? 7 + 2 * std::log2(radix) : 14 + 2.5 * radix;
  }
  const double misses = std::log2(static_cast<double>(length) / kCachedLength);
  return cost + 3 * std::max(0.0, misses);
}

LaneFft::LaneFft(Index length) : places_(length) {
  Index span = length;
  const std::vector<int> radices = radices_of(length).value();
  for (const int radix : radices) {
    const Index found = length / span;  // The frequencies that the passes before tell apart.
    span /= radix;
    Pass& pass = passes_.emplace_back(Pass{radix, span});
    for (Index place = 0; place < span; ++place) {
      for (Index k = 1; k < radix; ++k) pass.twiddles.push_back(unit_root(place * k, span * radix));
    }
    for (Index k = 0; k < radix; ++k) pass.roots.push_back(unit_root(k, radix));
    for (Index k = 0; k < length; ++k) places_[k] += static_cast<int>(k / found % radix * span);
  }
}

void LaneFft::run_from(std::size_t first, Lanes* values, Index length) const {
  for (std::size_t i = first; i < passes_.size(); ++i) {
    const auto& [radix, span, twiddles, roots] = passes_[i];
    if (radix <= kLargestUnrolled) {
      fused::for_constants<2, kLargestUnrolled + 1>(
          [&, &pass = passes_[i]]<int R>(fused::Constant<R>) {
            if (pass.radix == R) unrolled_pass<R>(values, length, pass.span, pass.twiddles.data());
          });
    } else {
      for (Lanes* part = values; part < values + length; part += radix * span) {
        for (Index place = 0; place < span; ++place) {
          prime_butterfly(part + place, span, radix, roots.data(), &twiddles[place * (radix - 1)]);
        }
      }
    }
    if (length > kCachedLength) {
      // The parts are now independent, and each is finished while it is in the cache.
      for (int part = 0; part < radix; ++part) run_from(i + 1, values + part * span, span);
      return;
    }
  }
}

}  // namespace gpuproc::lanes
