#pragma once

#include <vector>

#include "ops/polsar/inputs/tiles.hpp"

namespace gpuproc::polsar {

/// The omnibus statistic over the number of looks.
struct Statistic {
  float whole = 0;
  float diagonal = 0;  ///< The statistic of the intensities alone.
};

/// One window's series, and those of its up to eight neighbours, after each date's channels have
/// been divided by their mean level in those neighbours.
struct WindowTest {
  Statistic own;
  Statistic around;  ///< The neighbours' mean, at the typical looks.
  float neighbours = 0;
  float variance = 1;  ///< The variance of the window's speckle, divided by the typical one.
  float unevenness = 1;
  float unevenness_around = 1;
};

/// The mean matrices of windows that share no speckle, at each date.
struct Lattice {
  std::vector<MatrixImage> dates;
  /// For each date, each window's mean squared span over its squared mean span. Texture and edges
  /// raise it, and cost the window looks.
  std::vector<std::vector<float>> unevenness;
  MatrixImage variance;  ///< The speckle's, over the typical one.

  /// Adds a date: the windows that lie `pitch` apart in `image`, from `first` on.
  void add(const MatrixImage& image, const MatrixImage& spans, Extent window, Extent pitch,
           Extent first);
};

/// What Lattice::add() needs of `image`: its spans on any scale, and their squares.
[[nodiscard]] MatrixImage spans_and_squares(const MatrixImage& image);

struct LatticeTests {
  std::vector<WindowTest> windows;
  /// The sizes of the differences between neighbours' log ratios of two dates.
  std::vector<float> contrasts;

  void append(const LatticeTests& more) {
    windows.insert(windows.end(), more.windows.begin(), more.windows.end());
    contrasts.insert(contrasts.end(), more.contrasts.begin(), more.contrasts.end());
  }
};

/// Windows that are invalid or singular at any date are left out.
[[nodiscard]] LatticeTests test_lattice(const Lattice& lattice);

}  // namespace gpuproc::polsar
