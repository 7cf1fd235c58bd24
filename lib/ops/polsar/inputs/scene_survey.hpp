#pragma once

#include "ops/polsar/inputs/scene.hpp"

/// What a sample of a scene's pixels tells, where its file does not.
namespace gpuproc::polsar {

/// True for channels, and for matrices that are not recorded as means and seem to have rank one.
[[nodiscard]] bool is_single_look(const Scene& scene);

/// For stored matrices of two channels: the share of a sample of their pixels in which the second
/// is the stronger. 0 if the sample has no valid pixel.
[[nodiscard]] double share_with_stronger_second(const Scene& scene);

/// The whole number of looks that the speckle of stored matrices shows.
[[nodiscard]] double apparent_looks(const Scene& scene);

}  // namespace gpuproc::polsar
