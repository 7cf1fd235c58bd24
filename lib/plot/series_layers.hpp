#pragma once

#include <string>
#include <vector>

#include "plot/raster.hpp"
#include "plot/subject.hpp"

/// The output of a series has an image for each date, pair or interval: as the layers of one
/// dataset, or as the bands of a GeoTIFF, whose names end in their dates.
namespace gpuproc::plot {

/// The datasets such as `name`_20231109, in the order of the bands.
[[nodiscard]] std::vector<std::string> bands_of(const Subject& subject, const std::string& name);

struct SeriesLayers {
  Layers layers;  ///< Only that of --period, if one is chosen. Marks of no data are NaN.
  std::vector<std::string> bands;  ///< Empty for a dataset.
};

/// Throws InputError unless they are real images, and UsageError if there is no such period.
[[nodiscard]] SeriesLayers series_layers(const Subject& subject, const std::string& name);

/// The days of the output's dates, as "2023-11-09"; none if they are not known.
[[nodiscard]] std::vector<std::string> recorded_dates(const Subject& subject);

}  // namespace gpuproc::plot
