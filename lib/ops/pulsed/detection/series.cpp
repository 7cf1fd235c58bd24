#include "ops/pulsed/detection/series.hpp"

#include <array>
#include <bit>
#include <utility>

#include "core/vectorise.hpp"
#include "kernels/common/phasor.hpp"
#include "kernels/fused/terms.hpp"
#include "kernels/pulsed/host_loops.hpp"

namespace gpuproc::detect {
namespace {

/// Four complex values.
using Lanes = float __attribute__((vector_size(32), may_alias, aligned(4)));
/// One part of each of four complex values.
using Parts = double __attribute__((vector_size(32)));

constexpr Index kRampSets = 2;
constexpr Index kRampLanes = 4 * kRampSets;

struct Phases {
  GPUPROC_HOST_DEVICE void set(Index lane, Complex128 value) {
    re[lane] = value.re;
    im[lane] = value.im;
  }
  GPUPROC_HOST_DEVICE void turn(const Phases& by) {
    *this = {re * by.re - im * by.im, re * by.im + im * by.re};
  }

  Parts re;
  Parts im;
};

/// Each lane's phase is its last one, turned; that turn changes by a constant one.
GPUPROC_VECTORISED void fill_ramp(double frequency, double chirp, double first, Index count,
                                  Complex64* __restrict out) {
  using Narrow = float __attribute__((vector_size(16)));
  constexpr auto kStep = static_cast<double>(kRampLanes);
  const auto at = [=](double time) { return turned((frequency - chirp * time) * time); };
  const auto over = [=](double time, double step) {
    return turned((frequency - chirp * (2 * time + step)) * step);
  };
  const auto bend = [=](double product) {
    return chirp == 0 ? Complex128{1, 0} : turned(-2 * chirp * product);
  };
  Phases phases[kRampSets]{};
  Phases turns[kRampSets]{};
  Phases change{};
  Complex128 phase = at(first);
  Complex128 step = over(first, 1);
  Complex128 turn = over(first, kStep);
  const std::array bends{bend(1), bend(kStep), bend(kStep * kStep)};
  for (Index lane = 0; lane < kRampLanes; ++lane) {
    phases[lane / 4].set(lane % 4, phase);
    turns[lane / 4].set(lane % 4, turn);
    change.set(lane % 4, bends[2]);
    phase = phase * step;
    step = step * bends[0];
    turn = turn * bends[1];
  }
  for (auto* next = reinterpret_cast<Lanes*>(out); count > 0; count -= kRampLanes) {
    GPUPROC_UNROLL
    for (Index set = 0; set < kRampSets; ++set) {
      *next++ = __builtin_shufflevector(__builtin_convertvector(phases[set].re, Narrow),
                                        __builtin_convertvector(phases[set].im, Narrow), 0, 4, 1, 5,
                                        2, 6, 3, 7);
      phases[set].turn(turns[set]);
      if (chirp != 0) turns[set].turn(change);
    }
  }
}

/// The sums for the taps' real and imaginary parts stay in eight registers.
template <bool kAreReal>
GPUPROC_HOST_DEVICE void convolve_in_registers(const Complex64* values,
                                               std::span<const Complex64> taps,
                                               std::span<Complex64> sums) {
  constexpr Index kVectors = kAreReal ? 8 : 4;
  static_assert(kConvolvedAtOnce % (4 * kVectors) == 0);
  for (Index i = 0; i < length_of(sums); i += 4 * kVectors) {
    Lanes by_re[kVectors] = {};
    Lanes by_im[kVectors] = {};
    for (Index k = 0; k < length_of(taps); ++k) {
      const auto* in = reinterpret_cast<const Lanes*>(values + i - k);
      GPUPROC_UNROLL
      for (Index v = 0; v < kVectors; ++v) {
        by_re[v] += in[v] * taps[k].re;
        if (!kAreReal) by_im[v] += in[v] * taps[k].im;
      }
    }
    auto* out = reinterpret_cast<Lanes*>(&sums[i]);
    GPUPROC_UNROLL
    for (Index v = 0; v < kVectors; ++v) {
      const Lanes z = by_im[v];
      out[v] = by_re[v] + __builtin_shufflevector(-z, z, 1, 8, 3, 10, 5, 12, 7, 14);
    }
  }
}

}  // namespace

GPUPROC_VECTORISED void convolve(const Complex64* values, std::span<const Complex64> taps,
                                 std::span<Complex64> sums) {
  for (; !taps.empty() && power(taps.front()) == 0; --values) taps = taps.subspan(1);
  while (!taps.empty() && power(taps.back()) == 0) taps = taps.first(taps.size() - 1);
  if (std::ranges::all_of(taps, [](Complex64 tap) { return tap.im == 0; }))
    return convolve_in_registers<true>(values, taps, sums);
  convolve_in_registers<false>(values, taps, sums);
}

void add_correlations(const Complex64* samples, const Complex64* code, Index count,
                      std::span<Complex128> sums) {
  constexpr Index kCached = 1024;  // So much of both series stays in the nearest cache.
  for (Index j = 0; j < count; j += kCached) {
    for (Index i = 0; i < length_of(sums); ++i)
      sums[i] = sums[i] + inner_product(samples + j + i, code + j, std::min(kCached, count - j));
  }
}

Complex128 turned(double turns) { return phasor<double>(turns); }

GPUPROC_VECTORISED void blend(const Complex64* __restrict first, const Complex64* __restrict second,
                              float share, Index count, Complex64* __restrict out) {
  const auto* from = reinterpret_cast<const float*>(first);
  const auto* to = reinterpret_cast<const float*>(second);
  auto* parts = reinterpret_cast<float*>(out);
  for (Index i = 0; i < 2 * count; ++i) parts[i] = from[i] + (to[i] - from[i]) * share;
}

Index transform_length(Index least) {
  const auto whole =
      static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(std::max<Index>(least, 16))));
  for (const Index eighths : {5, 6}) {
    if (whole / 8 * eighths >= least) return whole / 8 * eighths;
  }
  return whole;
}

const Complex64* PhaseRamp::of(double frequency, double chirp, double first, Index count) {
  const std::array arguments{frequency, chirp, first, real(count)};
  if (std::exchange(arguments_, arguments) != arguments) {
    phases_.resize(round_up(count, kRampLanes));
    fill_ramp(frequency, chirp, first, count, phases_.data());
  }
  return phases_.data();
}

}  // namespace gpuproc::detect
