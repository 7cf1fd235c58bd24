#pragma once

#include <complex>
#include <vector>

#include "core/index.hpp"

/// The threshold of a cell-averaging CFAR whose cells are correlated. docs/pulse-doppler.md has the
/// derivation.
namespace gpuproc {

/// The noise along one side of the CFAR window: its gates, or its lines.
class WindowSide {
 public:
  using Number = std::complex<double>;

  /// The window has `before` and `after` cells beside the one under test, and the nearest `guard`
  /// of each are guard cells. `correlation` is that of the complex noise in cells 0, 1, 2, ...
  /// apart, up to before + after.
  WindowSide(const std::vector<Number>& correlation, Index before, Index after, Index guard);

  [[nodiscard]] Index size() const { return length_of(eigenvalues); }
  /// The number of guard cells, with the cell under test.
  [[nodiscard]] Index guarded() const { return length_of(guard_rows); }
  /// True if there is no guard, so that the neighbours are training cells.
  [[nodiscard]] bool has_hidden_neighbours() const { return !neighbour_rows.empty(); }
  /// This side, with those neighbours as its guard.
  [[nodiscard]] WindowSide with_neighbours() const;

  std::vector<double> eigenvalues;  ///< The correlation matrix has these.
  /// The eigenvectors' elements in each guarded cell, from the farthest to the one under test.
  std::vector<std::vector<Number>> guard_rows;
  std::vector<std::vector<Number>> neighbour_rows;
  double neighbours = 0;  ///< The size of the correlation between two of them.
};

/// On a cell's power over the mean of its training cells, so that noise passes it and is a local
/// maximum with the chance `pfa`. Infinite if there is no training cell.
[[nodiscard]] double cfar_threshold(const WindowSide& gates, const WindowSide& lines, double pfa);

/// The threshold for cells that are the mean power of so many independent `channels`. The training
/// cells count as fewer independent ones, and the cell under test as apart from them.
[[nodiscard]] double cfar_threshold(const WindowSide& gates, const WindowSide& lines, double pfa,
                                    double channels);

}  // namespace gpuproc
