#include "ops/pulsed/detection/series.hpp"

#include <array>
#include <bit>

#include "core/vectorise.hpp"
#include "kernels/common/phasor.hpp"
#include "kernels/fused/terms.hpp"

namespace gpuproc::detect {
namespace {

constexpr Index kRampLanes = 8;

/// Each lane's phase is its last one, turned; that turn changes by a constant one.
GPUPROC_VECTORISED void fill_ramp(double frequency, double chirp, double first, Index count,
                                  Complex64* __restrict out) {
  constexpr auto kStep = static_cast<double>(kRampLanes);
  std::array<double, kRampLanes> re{};
  std::array<double, kRampLanes> im{};
  std::array<double, kRampLanes> turn_re{};
  std::array<double, kRampLanes> turn_im{};
  for (Index lane = 0; lane < kRampLanes; ++lane) {
    const double time = first + real(lane);
    const Complex128 phase = turned((frequency - chirp * time) * time);
    const Complex128 turn = turned((frequency - chirp * (2 * time + kStep)) * kStep);
    re[lane] = phase.re;
    im[lane] = phase.im;
    turn_re[lane] = turn.re;
    turn_im[lane] = turn.im;
  }
  const Complex128 change = turned(-2 * chirp * kStep * kStep);
  for (Index i = 0; i < count; i += kRampLanes) {
    for (Index lane = 0; lane < kRampLanes; ++lane) {
      out[i + lane].re = static_cast<float>(re[lane]);
      out[i + lane].im = static_cast<float>(im[lane]);
      const Complex128 turn{turn_re[lane], turn_im[lane]};
      const Complex128 phase = Complex128{re[lane], im[lane]} * turn;
      const Complex128 next = turn * change;
      re[lane] = phase.re;
      im[lane] = phase.im;
      turn_re[lane] = next.re;
      turn_im[lane] = next.im;
    }
  }
}

/// Four complex values.
using Lanes = float __attribute__((vector_size(32), may_alias, aligned(4)));
constexpr Index kVectors = 4;
constexpr Index kFilteredAtOnce = 4 * kVectors;

/// A convolution for `count` sums, a multiple of kFilteredAtOnce, whose values all exist. The sums
/// of each tap's real and imaginary part stay in registers.
GPUPROC_VECTORISED void add_filtered(const Complex64* values, Index count,
                                     std::span<const Complex64> taps, Complex64* sums) {
  const bool are_real = std::ranges::all_of(taps, [](Complex64 tap) { return tap.im == 0; });
  for (Index i = 0; i < count; i += kFilteredAtOnce) {
    auto* out = reinterpret_cast<Lanes*>(sums + i);
    for (int part = 0; part < (are_real ? 1 : 2); ++part) {
      Lanes totals[kVectors] = {};
      for (Index k = 0; k < length_of(taps); ++k) {
        const float weight = part == 0 ? taps[k].re : taps[k].im;
        const auto* in = reinterpret_cast<const Lanes*>(values + i - k);
        GPUPROC_UNROLL
        for (Index v = 0; v < kVectors; ++v) totals[v] += in[v] * weight;
      }
      GPUPROC_UNROLL
      for (Index v = 0; v < kVectors; ++v) {
        const Lanes z = totals[v];
        out[v] += part == 0 ? z : __builtin_shufflevector(-z, z, 1, 8, 3, 10, 5, 12, 7, 14);
      }
    }
  }
}

}  // namespace

void add_convolved(const Complex64* values, Index count, std::span<const Complex64> taps,
                   Complex64* sums) {
  const Index lead = length_of(taps) - 1;
  const Index whole = (count + lead) / kFilteredAtOnce * kFilteredAtOnce;
  std::vector<Complex64> padded(count + 2 * lead + kFilteredAtOnce);
  std::copy_n(values, count, &padded[lead]);
  add_filtered(&padded[lead], whole, taps, sums);
  std::array<Complex64, kFilteredAtOnce> last{};
  add_filtered(&padded[lead + whole], kFilteredAtOnce, taps, last.data());
  for (Index i = whole; i < count + lead; ++i) sums[i] = sums[i] + last[i - whole];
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
  if (!std::ranges::equal(arguments, arguments_)) {
    arguments_.assign(arguments.begin(), arguments.end());
    phases_.resize(round_up(count, kRampLanes));
    fill_ramp(frequency, chirp, first, count, phases_.data());
  }
  return phases_.data();
}

}  // namespace gpuproc::detect
