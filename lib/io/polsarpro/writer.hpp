#pragma once

#include "io/publish/draft.hpp"

namespace gpuproc {

/// Fills the staged directory with a plane and an ENVI header for each dataset, all of which are
/// float32 images. The layout's attributes "matrix" and "channels" decide what config.txt says.
/// The planes of a matrix get zeros and a mask for invalid pixels, since PolSARpro takes no NaN.
[[nodiscard]] std::unique_ptr<Sink> create_polsarpro(const Draft& draft, const Layout& layout);

[[nodiscard]] Index least_polsarpro_bytes(const Layout& layout);

}  // namespace gpuproc
