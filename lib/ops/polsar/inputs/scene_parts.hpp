#pragma once

#include "ops/polsar/inputs/plane_names.hpp"
#include "ops/polsar/inputs/scene_finder.hpp"

/// What the finders of scenes in each format share.
namespace gpuproc::polsar {

[[nodiscard]] const DatasetInfo* entry_at(const Container& file, const std::string& path);

/// What a flag says about `channel`; empty if there is no such flag.
[[nodiscard]] std::string location_of(const SceneChoice& choice, const std::string& channel);

/// The channel at `location`, or without one the dataset of its name.
[[nodiscard]] Polarisation find_channel(Input& input, const std::string& name,
                                        const std::string& location);

/// The matrix whose planes lie at the root of `file`, if any do. Throws InputError for one that we
/// do not read.
[[nodiscard]] std::optional<MatrixKind> kind_of_planes(const Container& file);
/// As above, for an input at `place` of which has(plane) says which planes exist.
[[nodiscard]] std::optional<MatrixKind> kind_of_planes(
    const std::string& place, const std::function<bool(const std::string&)>& has);

/// Notes what the attributes of the image at `path` of `file` say that `image` holds.
void take_scale(Scene& scene, const SourcePtr& image, const Container& file,
                const std::string& path);

/// Takes what an earlier job `recorded` about the scene's matrices.
void take_history(Scene& scene, const Attributes& recorded);

/// Nothing unless `path` is a real vector of that `size`.
[[nodiscard]] SceneAxis axis_at(Input& input, const std::string& path, Index size);

}  // namespace gpuproc::polsar
