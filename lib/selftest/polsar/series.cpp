#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "ops/polsar/coherence/coherence.hpp"
#include "ops/polsar/despeckle/despeckle.hpp"
#include "ops/polsar/phase_link/phase_link.hpp"
#include "selftest/suites.hpp"

namespace gpuproc::polsar {
namespace {

/// Dates that share most of their speckle, and whose phase advances. The right half is brighter,
/// and one sample of the last date is missing.
struct ExactStack {
  ExactStack(Index count, Extent size) : dates(count), shape(size) {
    const std::vector<Complex64> common = random_samples(pixels(), 0);
    for (Index date = 0; date < dates; ++date) {
      std::vector<Complex64> image = random_samples(pixels(), 1 + date);
      const Complex64 turn{std::cos(0.7F * float(date)), std::sin(0.7F * float(date))};
      for (Index i = 0; i < pixels(); ++i) {
        const float gain = i % shape.columns > shape.columns / 2 ? 3e3F : 1e3F;
        image[i] = (image[i] * 0.8F + common[i]) * turn * gain;
      }
      if (date == dates - 1) image[shape.columns + 2] = {0, 0};
      for (const Complex64 z : image) samples.push_back(exact(z));
      scenes.push_back({{{"VV", memory_source("VV", {shape.rows, shape.columns}, image)}}});
    }
  }

  [[nodiscard]] Index pixels() const { return shape.rows * shape.columns; }
  [[nodiscard]] Exact at(Index date, Index pixel) const { return samples[date * pixels() + pixel]; }
  /// The pixels of the window around one.
  [[nodiscard]] std::vector<Index> around(Index pixel, Extent window) const {
    std::vector<Index> inside;
    for (Index i = 0; i < pixels(); ++i) {
      if (std::abs(i / shape.columns - pixel / shape.columns) <= window.rows / 2 &&
          std::abs(i % shape.columns - pixel % shape.columns) <= window.columns / 2) {
        inside.push_back(i);
      }
    }
    return inside;
  }
  [[nodiscard]] Exact product(Index a, Index b, const std::vector<Index>& some) const {
    Exact sum;
    for (const Index i : some) sum += at(a, i) * std::conj(at(b, i));
    return sum;
  }
  [[nodiscard]] Exact coherence(Index a, Index b, const std::vector<Index>& some) const {
    return product(a, b, some) / std::sqrt(product(a, a, some) * product(b, b, some));
  }

  Index dates;
  Extent shape;
  std::vector<Exact> samples;
  std::vector<Scene> scenes;
};

double despeckle_error(Device& device) {
  const ExactStack stack(3, {9, 41});
  const Averaging averaging{.kind = MatrixKind::c2, .window = {5, 3}};
  std::vector<Scene> scenes = stack.scenes;
  for (Scene& scene : scenes) scene.channels.push_back(scene.channels.front());
  const auto output =
      run_guarded(*make_despeckle(scenes, averaging, {}), device, {.chunking = {.rows = 2}});
  RelativeError error;
  for (Index i = 0; i < stack.pixels(); ++i) {
    std::vector<double> means(stack.dates, NAN);
    std::vector<double> ratios;
    for (Index date = 0; date < stack.dates && std::norm(stack.at(date, i)) > 0; ++date) {
      std::vector<Index> window = stack.around(i, averaging.window);
      std::erase_if(window, [&](Index other) { return std::norm(stack.at(date, other)) == 0; });
      means[date] = stack.product(date, date, window).real() / double(window.size());
      ratios.push_back(std::norm(stack.at(date, i)) / means[date]);
    }
    const double ratio = std::accumulate(ratios.begin(), ratios.end(), 0.0) / double(ratios.size());
    for (Index date = 0; date < stack.dates; ++date)
      error.add(output->values<float>("C22")[date * stack.pixels() + i], means[date] * ratio);
  }
  return error.value();
}

double coherence_error(Device& device) {
  const ExactStack stack(3, {9, 41});
  const Averaging averaging{.kind = MatrixKind::c2, .window = {5, 3}};
  const Interferograms wanted{{{0, 1}, {0, 2}, {1, 2}}};
  const auto output = run_guarded(*make_coherence(stack.scenes, averaging, wanted), device,
                                  {.chunking = {.rows = 2}});
  RelativeError error;
  for (Index i = 0; i < 3 * stack.pixels(); ++i) {
    const InterferometricPair pair = wanted.pairs[i / stack.pixels()];
    const auto is_missing = [&](Index pixel) {
      return std::norm(stack.at(pair.second, pixel)) == 0;
    };
    std::vector<Index> window = stack.around(i % stack.pixels(), averaging.window);
    std::erase_if(window, is_missing);
    error.add(
        double{output->values<float>("coherence")[i]} *
            std::exp(Exact(0, output->values<float>("phase")[i])),
        is_missing(i % stack.pixels()) ? NAN : stack.coherence(pair.first, pair.second, window));
  }
  return error.value();
}

using Square = std::vector<std::vector<Exact>>;

/// Inverts by Gauss-Jordan elimination. The result is empty unless the matrix is positive definite.
Square exact_inverse(Square m) {
  for (std::size_t k = 0; k < m.size(); ++k) {
    const Exact pivot = std::exchange(m[k][k], 1);
    if (pivot.real() <= 0) return {};
    for (Exact& value : m[k]) value /= pivot;
    for (std::size_t i = 0; i < m.size(); ++i) {
      if (i == k) continue;
      const Exact factor = std::exchange(m[i][k], 0);
      for (std::size_t j = 0; j < m.size(); ++j) m[i][j] -= factor * m[k][j];
    }
  }
  return m;
}

/// Finds the eigenvector of the greatest eigenvalue, by the power method.
std::vector<Exact> greatest_eigenvector(const Square& m) {
  std::vector<Exact> vector(m.size());
  vector[0] = 1;
  for (int step = 0; step < 40; ++step) {
    std::vector<Exact> next(m.size());
    for (std::size_t i = 0; i < m.size(); ++i)
      next[i] = std::inner_product(m[i].begin(), m[i].end(), vector.begin(), Exact());
    for (std::size_t i = 0; i < m.size(); ++i) vector[i] = next[i] / next[0];
  }
  return vector;
}

std::vector<Index> alike_pixels(const ExactStack& stack, Index pixel, Extent window) {
  // The 0.999 quantile of chi-squared with one degree of freedom.
  constexpr double kQuantile = 10.827566170662733;
  const auto mean_power = [&stack](Index i) {
    double sum = 0;
    for (Index date = 0; date < stack.dates; ++date) sum += std::norm(stack.at(date, i));
    return sum / double(stack.dates - (std::norm(stack.at(stack.dates - 1, i)) > 0 ? 0 : 1));
  };
  const double own = mean_power(pixel);
  std::vector<Index> alike = stack.around(pixel, window);
  std::erase_if(alike, [&](Index i) {
    const double ratio = mean_power(i) / own;
    return i == pixel ||
           double(stack.dates) * std::log(std::pow(1 + ratio, 2) / (4 * ratio)) >= kQuantile;
  });
  return alike;
}

std::vector<Exact> exact_linked(const ExactStack& stack, const std::vector<Index>& alike,
                                bool evd) {
  Square c(stack.dates, std::vector<Exact>(stack.dates));
  Square sizes = c;
  for (Index i = 0; i < stack.dates * stack.dates; ++i) {
    const Index row = i / stack.dates;
    const Index column = i % stack.dates;
    c[row][column] = stack.coherence(row, column, alike);
    sizes[row][column] = std::abs(c[row][column]) + (row == column ? 1e-6 : 0);
  }
  const Square inverse = evd ? Square() : exact_inverse(sizes);
  const Square& weights = inverse.empty() ? sizes : inverse;
  for (Index i = 0; i < stack.dates * stack.dates; ++i)
    c[i / stack.dates][i % stack.dates] *= weights[i / stack.dates][i % stack.dates];
  return greatest_eigenvector(inverse.empty() ? c : exact_inverse(c));
}

double phase_link_error(Index dates, PhaseLinking::Method method, Device& device) {
  const ExactStack stack(dates, {13, 23});
  const PhaseLinking linking{.window = {11, 19}, .strides = {3, 5}, .method = method};
  const auto output =
      run_guarded(*make_phase_link(stack.scenes, {}, linking), device, {.chunking = {.rows = 3}});
  RelativeError error;
  for (Index cell = 1; cell < 16; ++cell) {  // The first one's centre lacks a date.
    const Index pixel = (cell / 4 * 3 + 1) * stack.shape.columns + cell % 4 * 5 + 2;
    const std::vector<Index> alike = alike_pixels(stack, pixel, linking.window);
    error.add(output->values<float>("neighbours")[cell] - double(alike.size()), 0);
    if (length_of(alike) < dates) continue;
    const auto expected = exact_linked(stack, alike, method == PhaseLinking::Method::evd);
    for (Index date = 0; date < dates; ++date) {
      error.add(std::exp(Exact(0, output->values<float>("phase")[date * 16 + cell])),
                expected[date] / std::abs(expected[date]));
    }
  }
  return error.value();
}

/// Without noise, every ministack must give the phases themselves.
double ministack_error(Device& device) {
  constexpr Index kDates = 11;
  const Extent shape{10, 9};
  const std::vector<Complex64> ground = random_samples(shape.rows * shape.columns, 0);
  const std::vector<Complex64> turns = random_samples(kDates, 1);
  std::vector<Scene> scenes;
  for (const Complex64 turn : turns) {
    std::vector<Complex64> image = ground;
    for (Complex64& z : image) z = z * turn;
    scenes.push_back({{{"VV", memory_source("VV", {shape.rows, shape.columns}, image)}}});
  }
  const PhaseLinking linking{.window = {3, 5}, .strides = {2, 1}, .ministack = 4};
  const auto output =
      run_guarded(*make_phase_link(scenes, {}, linking), device, {.chunking = {.rows = 2}});
  const std::span<const float> phases = output->values<float>("phase");
  RelativeError error;
  for (Index i = 0; i < length_of(phases); ++i) {
    const Exact expected = exact(turns[i * kDates / length_of(phases)] * conj(turns[0]));
    error.add(std::exp(Exact(0, phases[i])), expected / std::abs(expected));
  }
  return error.value();
}

}  // namespace

Checks despeckle_checks() { return {{"despeckle", 2e-6, despeckle_error}}; }

Checks coherence_checks() { return {{"coherence", 2e-6, coherence_error}}; }

Checks phase_link_checks() {
  // A GPU rounds each sample to 11 bits, which is 2e-4 of it before any averaging.
  Checks checks{{"phase-link, ministacks", 5e-4, ministack_error}};
  using Method = PhaseLinking::Method;
  for (const auto& [dates, method] :
       {std::pair{5, Method::emi}, std::pair{19, Method::emi}, std::pair{7, Method::evd}}) {
    checks.push_back(
        {fmt::format("phase-link, {} of {} dates", method == Method::emi ? "EMI" : "EVD", dates),
         2e-4, [count = dates, way = method](Device& device) {
           return phase_link_error(count, way, device);
         }});
  }
  return checks;
}

}  // namespace gpuproc::polsar
