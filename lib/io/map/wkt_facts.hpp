#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>

namespace gpuproc {

/// The few things that CF's attributes need of a coordinate system. They are picked from its WKT,
/// of either version, so that a job from HDF5 to HDF5 does not have to load GDAL.
struct WktFacts {
  explicit WktFacts(const std::string& wkt);

  /// The first of these parameters that the projection has.
  [[nodiscard]] std::optional<double> parameter(std::initializer_list<const char*> names) const;

  /// Names are in lower case, and have only their letters and digits: "transversemercator".
  std::string method;
  std::map<std::string, double> parameters;
  bool is_geographic = false;
  double semi_major_axis = 0;  ///< 0 if the text is no WKT.
  double inverse_flattening = 0;
  double prime_meridian = 0;
  std::string unit_name;  ///< The unit of a projection's coordinates.
  std::optional<double> unit_metres;
};

}  // namespace gpuproc
