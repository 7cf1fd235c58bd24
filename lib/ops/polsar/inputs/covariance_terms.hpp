#pragma once

#include "ops/polsar/inputs/scene_finder.hpp"

namespace gpuproc::polsar {

/// Opens images on demand, by name. The term HHHV is the mean of HH conj(HV), without any factor.
using Terms = std::map<std::string, std::function<SourcePtr()>>;

/// The matrices of all channels that have a power among `terms`, or of those that flags choose.
/// They are diagonal if there is no cross term. `place` names the input in errors.
[[nodiscard]] StoredMatrices matrices_of_terms(const Terms& terms, const SceneChoice& choice,
                                               const std::string& place);

/// `image`, with change(floats, their count) applied to whatever is read, in single precision.
[[nodiscard]] SourcePtr changed_by(const SourcePtr& image, void (*change)(float*, Index));

}  // namespace gpuproc::polsar
