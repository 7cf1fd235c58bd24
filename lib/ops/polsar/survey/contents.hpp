#pragma once

#include <span>
#include <vector>

#include "ops/polsar/inputs/tiles.hpp"

/// What a sample of a scene's pixels tells about its matrices, where its file does not.
namespace gpuproc::polsar {

/// True for channels and their powers, and for matrices that are not recorded as means and have
/// rank one.
[[nodiscard]] bool is_single_look(const Scene& scene, Tile area);

/// For stored matrices of two channels: the share of their pixels in which the second is the
/// stronger. 0 if none is valid.
[[nodiscard]] double share_with_stronger_second(const Scene& scene);

/// Whether more than a few of the mean matrices of such windows have full rank. True if the sample
/// has no such mean.
[[nodiscard]] bool has_full_rank(const Scene& scene, MatrixKind kind, Tile area, Extent window);

/// Throws an InputError that names the likely cause if `dates` hold values, but next to none of
/// their pixels is valid in all of them.
void require_valid_pixels(std::span<const Scene> dates, MatrixKind kind, Tile area,
                          bool for_averages);

/// The dates that a series is surveyed on: all, unless next to no pixel is valid in all of them,
/// and else some that share their ground. Throws as require_valid_pixels() does, if no two do.
[[nodiscard]] std::vector<Scene> dates_on_common_ground(std::span<const Scene> dates,
                                                        MatrixKind kind, Tile area,
                                                        bool for_averages);

}  // namespace gpuproc::polsar
