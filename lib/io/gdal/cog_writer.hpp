#pragma once

#include "io/publish/draft.hpp"

namespace gpuproc {

/// A Cloud Optimized GeoTIFF with a float32 band for each dataset. They are float32 images, or
/// uint8 ones whose attribute `no_data` becomes NaN. The layout's attributes give its georeference
/// and its metadata.
[[nodiscard]] std::unique_ptr<Sink> create_cog(const Draft& draft, const Layout& layout);

/// What its rows take before they are compressed. Throws if GDAL is missing, or cannot write them.
[[nodiscard]] Index least_cog_bytes(const Layout& layout);

}  // namespace gpuproc
