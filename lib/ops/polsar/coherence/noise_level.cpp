#include "ops/polsar/coherence/noise_level.hpp"

#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <numbers>
#include <vector>

#include "ops/polsar/survey/estimates.hpp"
#include "ops/polsar/survey/speckle.hpp"

namespace gpuproc::polsar {
namespace {

struct SquaredCoherences {
  double sum = 0;
  Index count = 0;

  /// Adds the squared coherence between a window and the one `shift` columns further, unless a
  /// sample is missing.
  void add(const float* corner, Index width, Extent window, Index shift) {
    Complex128 cross{0, 0};
    double first = 0;
    double second = 0;
    for (Index row = 0; row < window.rows; ++row) {
      for (Index column = 0; column < window.columns; ++column) {
        const float* parts = corner + 2 * (row * width + column);
        const Complex128 a{parts[0], parts[1]};
        const Complex128 b{parts[2 * shift], parts[2 * shift + 1]};
        if (!std::isnormal(power(a) * power(b))) return;
        cross = cross + a * conj(b);
        first += power(a);
        second += power(b);
      }
    }
    sum += power(cross) / (first * second);
    ++count;
  }
};

}  // namespace

double coherence_of_noise(double looks) {
  if (looks <= 1) return 1;
  return boost::math::tgamma_delta_ratio(looks, 0.5) / (2 * std::numbers::inv_sqrtpi);
}

/// A coherence is normalised by its own window's powers, so correlated pixels give it more looks
/// than they give a mean power. Windows that share no speckle show how many. They lie in the same
/// rows, as the Doppler centroid of a steered beam moves with the row.
double looks_of_coherence(const Sample& sample, const Source& channel, Extent window) {
  constexpr Index kShifts = 4;
  constexpr Index kEnoughWindows = 1000;
  const Speckle speckle = measure_speckle(sample);
  if (speckle.is_independent()) return speckle.gain(window);
  const Index apart = window.columns + speckle.across.reach();
  std::vector<SquaredCoherences> by_tile(sample.tiles.size());
  sample.for_each_tile([&](Index number, Tile tile) {
    const std::vector<float> parts = read_floats(*sample.dates.front(), channel, tile);
    const auto [rows, columns] = tile.size();
    for (Index row = 0; row + window.rows <= rows; row += window.rows) {
      for (Index shift = apart; shift <= kShifts * apart; shift += apart) {
        for (Index first = 0; first + shift + window.columns <= columns; first += window.columns)
          by_tile[number].add(&parts[2 * (row * columns + first)], columns, window, shift);
      }
    }
  });
  SquaredCoherences all;
  for (const SquaredCoherences& some : by_tile) all = {all.sum + some.sum, all.count + some.count};
  if (all.count < kEnoughWindows) return rounded_looks(speckle.gain(window));
  return rounded_looks(static_cast<double>(all.count) / all.sum);
}

}  // namespace gpuproc::polsar
