#pragma once

#include <map>

#include "apps/gpuproc/json.hpp"
#include "io/inputs.hpp"
#include "ops/polsar/scene.hpp"

namespace gpuproc::polsar {

/// What the command line says about where the scene is.
struct SceneChoice {
  std::map<std::string, std::string> locations;  ///< Of the channels that flags name.
  std::optional<char> band;
  std::optional<char> frequency;
  bool keep_all_samples = false;
  std::optional<MatrixKind> matrix;
};

/// Finds channels or matrices in a plain HDF5 file, a NISAR product or a PolSARpro directory.
/// Throws InputError if there is no scene, and UsageError if `choice` does not fit it.
[[nodiscard]] Scene find_scene(Inputs& inputs, const SceneChoice& choice);

/// For `info`: the sub-bands of a NISAR product, or the planes of a PolSARpro directory.
[[nodiscard]] Json::Object describe_scene(Inputs& inputs);

}  // namespace gpuproc::polsar
