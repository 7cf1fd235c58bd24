#pragma once

#include <map>

#include "io/input.hpp"
#include "ops/polsar/inputs/scene.hpp"

namespace gpuproc::polsar {

/// What the options say about where the scene is.
struct SceneChoice {
  /// The datasets of the channels that options name.
  std::map<std::string, std::string> locations;
  std::optional<char> band;
  std::optional<char> frequency;
  bool keep_all_samples = false;
  std::optional<MatrixKind> matrix;
  std::vector<std::string> planes;  ///< What each image holds, in order.
  std::optional<std::string> calibration;
  std::optional<InputScale> scale;
  Range rows{0, kHuge};  ///< The crop, within which values are sampled.
  Range columns{0, kHuge};
};

/// Finds channels or matrices in a plain HDF5 file, a NISAR product, a PolSARpro directory or
/// rasters. Throws InputError if there is no scene, and UsageError if `choice` does not fit it.
[[nodiscard]] Scene find_scene(Input& input, const SceneChoice& choice);

}  // namespace gpuproc::polsar
