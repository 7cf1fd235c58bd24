#pragma once

#include <memory>
#include <string>

#include "ops/polsar/series/series.hpp"

/// Interferometry takes one complex channel of each date.
namespace gpuproc::polsar {

/// The options of operations that take such a series.
class ComplexSeriesOptions {
 public:
  /// Declares the scene's options that bear on one complex channel, and those named in `also`.
  void declare(OptionTable& table, const std::vector<std::string>& also);

  /// Throws InputError if the dates have no phase.
  [[nodiscard]] Series open(Inputs& inputs);
  /// The `date` with only the chosen channel, which no other code takes for a whole scene.
  [[nodiscard]] Scene channel_of(Scene date) const;
  [[nodiscard]] std::vector<Scene> channels_of(const Series& series) const;
  /// A date that has valid pixels, with all its channels.
  [[nodiscard]] const Scene& surveyed() const { return surveyed_; }
  [[nodiscard]] SceneOptions& scene() { return scene_; }

 private:
  SeriesOptions series_;
  SceneOptions scene_;
  std::optional<std::string> polarisation_;
  Scene surveyed_;
};

/// One date's samples as a dense complex plane, in the crop of `averaging`. A sample that is
/// missing, masked or zero is NaN.
[[nodiscard]] std::unique_ptr<Computation> make_samples(const Scene& channel,
                                                        const Averaging& averaging);

/// The axes, map and attributes of an output with a pixel for each block of looks, and one
/// float32 image as the model of its datasets.
[[nodiscard]] Layout interferometric_layout(const Scene& channel, const Averaging& averaging);

}  // namespace gpuproc::polsar
