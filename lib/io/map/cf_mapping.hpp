#pragma once

#include <string>

#include "core/attributes.hpp"

/// Coordinate systems as the parameters of a CF grid mapping. GDAL converts these itself only from
/// release 3.9 on, so here they are renamed to PROJ's, and from WKT's.
namespace gpuproc {

/// The WKT of the grid mapping `name`, which has the attributes `said`; empty if it has no
/// `grid_mapping_name`. Its false easting and northing are in units of `metres`, as the coordinates
/// are. Throws InputError for a mapping that is not known.
[[nodiscard]] std::string crs_of_cf_parameters(const Attributes& said, double metres,
                                               const std::string& name);

/// `grid_mapping_name` and its parameters. Empty if CF has no name for `crs`, or it is no WKT.
[[nodiscard]] Attributes cf_parameters_of(const std::string& crs);

/// Whether this attribute may hold several numbers. Attributes then has them as text, with spaces.
[[nodiscard]] bool is_list_of_numbers(const std::string& attribute);

}  // namespace gpuproc
