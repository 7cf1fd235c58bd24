#pragma once

#include "io/container.hpp"

namespace gpuproc {

/// One band of a GeoTIFF, ENVI or VRT file.
struct RasterBand {
  std::string name;  ///< The band's description, which may be empty.
  Shape shape;
  Encoding encoding;
  /// The band's metadata and georeference, its `units`, and `_FillValue` if it has a no-data value.
  Attributes attributes;
  /// Given its `_FillValue`, which reads as NaN. Throws InputError.
  std::function<SourcePtr(const std::string& name, std::optional<double> no_data)> open;
};

struct RasterFile {
  Attributes metadata;
  std::vector<RasterBand> bands;
};

/// Throws InputError.
[[nodiscard]] RasterFile open_raster_file(const std::filesystem::path& path,
                                          const ContextPtr& context);

}  // namespace gpuproc
