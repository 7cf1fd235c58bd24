#pragma once

#include "io/publish/draft.hpp"

namespace gpuproc {

/// A Cloud Optimized GeoTIFF with a band for each dataset, all of which are float32 images. The
/// layout's attributes give its georeference and its metadata.
[[nodiscard]] std::unique_ptr<Sink> create_cog(const Draft& draft, const Layout& layout);

}  // namespace gpuproc
