#include "io/map/dimensions.hpp"

#include <algorithm>
#include <utility>

#include "core/text.hpp"

namespace gpuproc {

Dimension dimension_of(const Container& file, const std::string& axis) {
  using enum Dimension;
  std::string name = lower_case(axis.substr(axis.rfind('/') + 1));
  std::erase(name, '_');
  // xarray and netCDF make these names up for dimensions that have none.
  if (name.empty() || name.starts_with("dim") || name.starts_with("phonydim")) return unnamed;
  constexpr std::pair<Dimension, const char*> kNames[] = {
      {row, "y ycoordinates lat latitude rlat northing row rows line lines azimuth azimuthtime"},
      {column,
       "x xcoordinates lon longitude rlon easting column columns col cols sample samples pixel "
       "pixels range slantrange groundrange"},
      {band, "band bands variable channel pol polarisation polarization"},
      {complex_part, "complex nccomplex pfnccomplex iq ri reim realimag part parts component"},
      {time, "time date"}};
  for (const auto& [dimension, names] : kNames) {
    if (std::ranges::count(split(names, ' '), name) > 0) return dimension;
  }
  const Attributes said = file.attributes(axis);
  const auto text = [&said](const char* key) { return text_in(said, key).value_or(""); };
  const std::string standard = text("standard_name");
  if (text("axis") == "Y" || standard == "projection_y_coordinate" ||
      standard.ends_with("latitude") || text("units") == "degrees_north") {
    return row;
  }
  if (text("axis") == "X" || standard == "projection_x_coordinate" ||
      standard.ends_with("longitude") || text("units") == "degrees_east") {
    return column;
  }
  return text("axis") == "T" || text("units").find(" since ") != std::string::npos ? time : other;
}

}  // namespace gpuproc
