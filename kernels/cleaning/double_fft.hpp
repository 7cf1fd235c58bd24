#pragma once

#include <bit>
#include <cmath>
#include <numbers>

#include "core/view.hpp"
#include "kernels/common/team.hpp"

namespace gpuproc {

/// Complex values in double precision, as a row of real parts and one of imaginary parts, which
/// vectorises best.
struct Planar {
  /// Rows that lay a power of two apart would share the sets of a CPU's cache.
  static constexpr Index kPadding = 8;

  View<double, 2> parts;

  [[nodiscard]] GPUPROC_HOST_DEVICE Complex128 operator[](Index i) const {
    return {parts[0][i], parts[1][i]};
  }
  GPUPROC_HOST_DEVICE void set(Index i, Complex128 value) const {
    parts[0][i] = value.re;
    parts[1][i] = value.im;
  }
};

/// One team's transform in double precision, for correlations. Its length is a power of 4, and the
/// bins lie in an order of its own. The passes are the same loop (Pease 1968), from one buffer to
/// another. They move four neighbours together, as one vector, and only the last pass joins those.
struct DoubleFft {
  View<double, 3> twiddles;  ///< For each pass but the last, a Planar of a quarter of the length.

  [[nodiscard]] static Index passes_for(Index length) {
    return std::countr_zero(static_cast<std::uint64_t>(length)) / 2;
  }
  [[nodiscard]] GPUPROC_HOST_DEVICE Index length() const { return 4 * twiddles.shape[2]; }

  /// The two may change places, so that `values` is the one that holds the result.
  template <class Team>
  GPUPROC_HOST_DEVICE void forward(Planar& values, Planar& spare, const Team& team) const {
    const Index quarter = length() / 4;
    for (Index pass = 0; pass < twiddles.shape[0]; ++pass) {
      const Planar from = begin_pass(values, spare, team);
      team.each_in_fours(quarter, [from, to = values, turns = Planar{twiddles[pass]}, quarter](
                                      Index four, Index lane) {
        const Index i = 4 * four + lane;
        const Complex128 once = turns[i];
        const Complex128 twice = once * once;
        const Four bins = butterfly(load(from, i, quarter));
        store({bins.a, bins.b * once, bins.c * twice, bins.d * (once * twice)}, to,
              16 * four + lane, 4);
      });
    }
    const Planar from = begin_pass(values, spare, team);
    team.each({0, quarter}, [from, to = values, quarter](Index i) {
      store(butterfly(load(from, 4 * i, 1)), to, i, quarter);
    });
    team.sync();
  }

  /// Undoes forward(), but for a factor of the length.
  template <class Team>
  GPUPROC_HOST_DEVICE void backward(Planar& values, Planar& spare, const Team& team) const {
    const Index quarter = length() / 4;
    const Planar bins = begin_pass(values, spare, team);
    team.each({0, quarter}, [bins, to = values, quarter](Index i) {
      store(inverse_butterfly(load(bins, i, quarter)), to, 4 * i, 1);
    });
    for (Index pass = twiddles.shape[0] - 1; pass >= 0; --pass) {
      const Planar from = begin_pass(values, spare, team);
      team.each_in_fours(quarter, [from, to = values, turns = Planar{twiddles[pass]}, quarter](
                                      Index four, Index lane) {
        const Index i = 4 * four + lane;
        const Complex128 once = conj(turns[i]);
        const Complex128 twice = once * once;
        const Four x = load(from, 16 * four + lane, 4);
        store(inverse_butterfly({x.a, x.b * once, x.c * twice, x.d * (once * twice)}), to, i,
              quarter);
      });
    }
    team.sync();
  }

 private:
  struct Four {
    Complex128 a;
    Complex128 b;
    Complex128 c;
    Complex128 d;
  };

  GPUPROC_HOST_DEVICE static Four load(const Planar& from, Index first, Index step) {
    return {from[first], from[first + step], from[first + 2 * step], from[first + 3 * step]};
  }

  GPUPROC_HOST_DEVICE static void store(const Four& x, const Planar& to, Index first, Index step) {
    to.set(first, x.a);
    to.set(first + step, x.b);
    to.set(first + 2 * step, x.c);
    to.set(first + 3 * step, x.d);
  }

  GPUPROC_HOST_DEVICE static Four inverse_butterfly(const Four& x) {
    const Four sums = butterfly(x);
    return {sums.a, sums.d, sums.c, sums.b};
  }

  GPUPROC_HOST_DEVICE static Four butterfly(const Four& x) {
    const auto& [a, b, c, d] = x;
    const Complex128 turned{b.im - d.im, d.re - b.re};
    return {(a + c) + (b + d), (a - c) + turned, (a + c) - (b + d), (a - c) - turned};
  }

  /// Returns the buffer to read, and makes `values` the one to write.
  template <class Team>
  GPUPROC_HOST_DEVICE static Planar begin_pass(Planar& values, Planar& spare, const Team& team) {
    team.sync();
    const Planar from = values;
    values = spare;
    spare = from;
    return from;
  }
};

struct WriteTwiddlesKernel {
  DoubleFft fft;

  [[nodiscard]] Extent cells() const { return {fft.twiddles.shape[0], 1}; }
  [[nodiscard]] Index cell_work() const { return 4 * fft.length(); }

  template <class Team>
  GPUPROC_HOST_DEVICE void operator()(Index pass, Index /*column*/, const Team& team) const {
    const double step = -2 * std::numbers::pi / static_cast<double>(fft.length());
    team.each({0, fft.length() / 4}, [&](Index i) {
      // The passes before have put their digits of the bin just above the lane's.
      const Index place = (i >> (2 * pass + 2) << 2) + (i & 3);
      const double angle = step * static_cast<double>(place << 2 * pass);
      Planar{fft.twiddles[pass]}.set(i, {::cos(angle), ::sin(angle)});
    });
  }
};

}  // namespace gpuproc
