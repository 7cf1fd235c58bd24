#pragma once

#include <optional>
#include <vector>

#include "ops/polsar/survey/sample.hpp"

namespace gpuproc::polsar {

/// No speckle is taken to correlate over more pixels than this.
constexpr Index kLongestLag = 16;

/// How the speckle of intensities correlates along one axis of an image.
struct Correlation {
  /// The correlation at lags from one pixel on. Beyond the last there is none.
  std::vector<double> at_lags;

  [[nodiscard]] Index reach() const { return length_of(at_lags); }
  /// The covariance of the sums over two stretches of `width` pixels that start `shift` apart, over
  /// one pixel's variance.
  [[nodiscard]] double covariance(Index width, Index shift) const;
  /// The factor by which a mean of `width` pixels multiplies the looks.
  [[nodiscard]] double gain(Index width) const {
    return static_cast<double>(width) * static_cast<double>(width) / covariance(width, 0);
  }
};

/// The speckle of an input's own pixels.
struct Speckle {
  std::optional<double> looks;  ///< Unset if the sample is too small.
  double error = 1;             ///< The relative error of `looks`.
  /// They come from a ratio of dates or of channels, in which the ground's texture cancels.
  bool is_free_of_texture = false;
  Correlation down;
  Correlation across;

  [[nodiscard]] bool is_independent() const { return down.reach() + across.reach() == 0; }
  [[nodiscard]] double gain(Extent window) const {
    return down.gain(window.rows) * across.gain(window.columns);
  }
};

/// Complex channels show their correlation directly. For other inputs, this compares nearby pixels
/// of the ratio of two dates, or else of two channels, or else of one channel. Texture cancels in
/// the ratio, and a wide change or a channel's own level in the comparison. Medians keep edges and
/// targets out, and steady_speckle() many small changes.
[[nodiscard]] Speckle measure_speckle(const Sample& sample);

/// The looks that the shapes of full matrices show, apart from their brightness, after a mean over
/// `window`. Near the least looks for full rank, they exceed those of the intensities.
[[nodiscard]] std::optional<double> looks_of_shapes(const Sample& sample, const Speckle& speckle,
                                                    Extent window);

}  // namespace gpuproc::polsar
