#include "ops/pulsed/detection/receiver.hpp"

#include <cmath>
#include <numbers>
#include <vector>

#include "ops/pulsed/detection/series.hpp"

namespace gpuproc::detect {
namespace {

/// The widths of the low-pass filters, as shares of the sample rate.
constexpr std::array kBands{1.0, 0.88, 0.75, 0.62, 0.5, 0.4, 0.3, 0.22};
constexpr Index kPoints = kTaps * kDelayNodes + 1;

/// An impulse response's values, from -kHalfTaps to kHalfTaps samples.
using Curve = std::vector<double>;

double time_of(Index point) { return real(point) / real(kDelayNodes) - real(kHalfTaps); }

/// Kaiser's window keeps the ripple 54 dB down.
Curve kaiser_window() {
  constexpr double kShape = 5;
  Curve window(kPoints);
  for (Index i = 0; 2 * i < kPoints; ++i) {
    const double height = std::sqrt(1 - std::pow(time_of(i) / real(kHalfTaps), 2));
    window[i] = window[kPoints - 1 - i] = std::cyl_bessel_i(0.0, kShape * height);
  }
  const double middle = window[kPoints / 2];
  for (double& value : window) value /= middle;
  return window;
}

Curve low_pass(double band, Curve window) {
  for (Index i = 0; i < kPoints; ++i) {
    const double angle = std::numbers::pi * time_of(i);
    const double cycles = band * time_of(i);
    const double wave = cycles == std::floor(cycles) ? 0 : std::sin(band * angle);
    window[i] *= angle == 0 ? band : wave / angle;
  }
  return window;
}

/// A code that holds each value for a whole sample is averaged once more over that time.
Curve held(const Curve& points) {
  constexpr Index kHalf = kDelayNodes / 2;
  Curve integral(kPoints);
  for (Index i = 1; i < kPoints; ++i)
    integral[i] = integral[i - 1] + (points[i - 1] + points[i]) / real(2 * kDelayNodes);
  Curve means(kPoints);
  for (Index i = 1; i + 1 < kPoints; ++i)
    means[i] = integral[std::min(i + kHalf, kPoints - 1)] - integral[std::max<Index>(i - kHalf, 0)];
  return means;
}

const std::vector<Curve>& responses() {
  static const std::vector<Curve> all = [] {
    const Curve window = kaiser_window();
    std::vector<Curve> made;
    for (const double band : kBands) {
      made.push_back(low_pass(band, window));
      made.push_back(held(made.back()));
    }
    Curve triangle(kPoints);
    for (Index i = 0; i < kPoints; ++i) triangle[i] = std::max(0.0, 1 - std::abs(time_of(i)));
    made.insert(made.begin() + kSharingResponse, std::move(triangle));
    return made;
  }();
  return all;
}

}  // namespace

Index response_count() { return length_of(responses()); }

Taps taps_of(Index response, double delay) {
  const Curve& points = responses()[response];
  const double whole = std::floor(delay);
  const double place = (delay - whole) * real(kDelayNodes);
  const Index node = std::min(static_cast<Index>(place), kDelayNodes - 1);
  const double share = place - real(node);
  Taps taps{.first = static_cast<Index>(whole) - kHalfTaps + 1};
  for (Index k = 0; k < kTaps; ++k) {
    const double* at = &points[(k + 1) * kDelayNodes - node];
    taps.weights[k] = at[0] + (at[-1] - at[0]) * share;
  }
  return taps;
}

}  // namespace gpuproc::detect
