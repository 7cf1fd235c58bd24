#pragma once

#include "io/container.hpp"
#include "io/map/georeference.hpp"

namespace gpuproc {

/// The coordinates of an image in a file.
struct ImageGrid {
  std::string rows;  ///< The datasets that hold them, if there are any.
  std::string columns;
  std::optional<Georeference> georeference;  ///< Set if they are evenly spaced places on a map.
};

/// Finds the grid of `image`, by the CF conventions as netCDF, xarray, SNAP and NISAR follow them,
/// or from a raster's own attributes. Warns of map coordinates that make no georeference.
[[nodiscard]] ImageGrid grid_of(const Container& file, const std::string& image);

}  // namespace gpuproc
