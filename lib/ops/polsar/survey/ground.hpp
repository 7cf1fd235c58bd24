#pragma once

#include <vector>

#include "ops/polsar/inputs/tiles.hpp"

namespace gpuproc::polsar {

/// What the ground costs the test of a window. It is measured from what the first and the last date
/// have in common, so neither speckle nor change adds to it.
class Ground {
 public:
  /// Adds the windows that lie `pitch` apart in a tile, from `first` on. The spans are those of
  /// spans_and_squares().
  void add_texture(const MatrixImage& spans, const MatrixImage& later_spans, Extent window,
                   Extent pitch, Extent first);
  /// Adds a tile of intensities whose channels may share speckle, as HH and VV do.
  void add_likeness(const MatrixImage& image, const MatrixImage& later);
  void append(const Ground& more);

  /// The mean relative variance of the ground within a window; 0 if chance could give it.
  [[nodiscard]] double texture() const;
  /// The factor by which the looks must be lowered for 1% of the windows to fail a test of so many
  /// `dates`.
  [[nodiscard]] double cost(MatrixKind kind, double dates) const;

 private:
  /// For each window, the covariance of the two dates' spans over the product of their means.
  std::vector<float> textures_;
  /// That measure for windows at different places, which shows how far chance scatters it.
  std::vector<float> chance_textures_;
  /// For each tile and pair of channels, the square of their speckle's correlation.
  std::vector<float> likenesses_;
};

}  // namespace gpuproc::polsar
