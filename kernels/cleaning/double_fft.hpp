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
/// bins lie in an order of its own. Every pass is the same loop (Pease 1968), from one buffer to
/// another.
struct DoubleFft {
  View<double, 3> twiddles;  ///< For each pass, a Planar of a quarter of the length.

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
      team.each(
          {0, quarter}, [from, to = values, turns = Planar{twiddles[pass]}, quarter](Index i) {
            const Complex128 once = turns[i];
            const Complex128 twice = once * once;
            const Four bins =
                butterfly(from[i], from[i + quarter], from[i + 2 * quarter], from[i + 3 * quarter]);
            to.set(4 * i, bins.a);
            to.set(4 * i + 1, bins.b * once);
            to.set(4 * i + 2, bins.c * twice);
            to.set(4 * i + 3, bins.d * (once * twice));
          });
    }
    team.sync();
  }

  /// Undoes forward(), but for a factor of the length.
  template <class Team>
  GPUPROC_HOST_DEVICE void backward(Planar& values, Planar& spare, const Team& team) const {
    const Index quarter = length() / 4;
    for (Index pass = twiddles.shape[0] - 1; pass >= 0; --pass) {
      const Planar from = begin_pass(values, spare, team);
      team.each(
          {0, quarter}, [from, to = values, turns = Planar{twiddles[pass]}, quarter](Index i) {
            const Complex128 once = conj(turns[i]);
            const Complex128 twice = once * once;
            const Four sums = butterfly(from[4 * i], from[4 * i + 1] * once,
                                        from[4 * i + 2] * twice, from[4 * i + 3] * (once * twice));
            to.set(i, sums.a);
            to.set(i + quarter, sums.d);
            to.set(i + 2 * quarter, sums.c);
            to.set(i + 3 * quarter, sums.b);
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

  GPUPROC_HOST_DEVICE static Four butterfly(Complex128 a, Complex128 b, Complex128 c,
                                            Complex128 d) {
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
      const double angle = step * static_cast<double>(i >> 2 * pass << 2 * pass);
      Planar{fft.twiddles[pass]}.set(i, {::cos(angle), ::sin(angle)});
    });
  }
};

}  // namespace gpuproc
