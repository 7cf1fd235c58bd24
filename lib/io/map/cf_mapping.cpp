#include "io/map/cf_mapping.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/gdal/coordinate_systems.hpp"
#include "io/map/wkt_facts.hpp"

namespace gpuproc {
namespace {

constexpr const char* kMeridian = "longitude_of_central_meridian";
constexpr const char* kOriginLongitude = "longitude_of_projection_origin";
constexpr const char* kPolarLongitude = "straight_vertical_longitude_from_pole";
constexpr const char* kOriginLatitude = "latitude_of_projection_origin";
constexpr const char* kOriginScale = "scale_factor_at_projection_origin";
constexpr const char* kMeridianScale = "scale_factor_at_central_meridian";

struct Projection {
  std::string_view cf;
  std::string_view proj;
  const char* longitude;  ///< CF's name for PROJ's lon_0.
  bool is_conic = false;  ///< If set, the standard parallels are lat_1 and lat_2, and not lat_ts.
};

constexpr std::array<Projection, 11> kProjections{{
    {"albers_conical_equal_area", "aea", kMeridian, true},
    {"azimuthal_equidistant", "aeqd", kOriginLongitude},
    {"lambert_azimuthal_equal_area", "laea", kOriginLongitude},
    {"lambert_conformal_conic", "lcc", kMeridian, true},
    {"lambert_cylindrical_equal_area", "cea", kMeridian},
    {"mercator", "merc", kOriginLongitude},
    {"orthographic", "ortho", kOriginLongitude},
    {"stereographic", "stere", kOriginLongitude},
    {"polar_stereographic", "stere", kPolarLongitude},
    {"sinusoidal", "sinu", kOriginLongitude},
    {"transverse_mercator", "tmerc", kMeridian},
}};

std::vector<double> numbers_at(const Attributes& said, const char* key) {
  if (const std::optional<double> one = number_in(said, key)) return {*one};
  std::vector<double> numbers;
  for (const std::string& word : split(text_in(said, key).value_or(""), ' ')) {
    if (const std::optional<double> number = parse_real(word)) numbers.push_back(*number);
  }
  return numbers;
}

/// " +key=value", by the first of CF's `names` that is there.
std::string proj_word(const char* key, const Attributes& said,
                      std::initializer_list<const char*> names, double factor = 1) {
  for (const char* name : names) {
    for (const double value : numbers_at(said, name))
      return fmt::format(" +{}={}", key, value * factor);
  }
  return "";
}

std::string projection_words(const Projection& projection, const Attributes& said, double metres) {
  std::string words = fmt::format("+proj={}", projection.proj);
  const std::vector<double> parallels = numbers_at(said, "standard_parallel");
  std::string origin = proj_word("lat_0", said, {kOriginLatitude});
  if (!parallels.empty() && projection.is_conic) {
    words += fmt::format(" +lat_1={} +lat_2={}", parallels.front(), parallels.back());
    if (origin.empty() && parallels.size() == 1) origin = fmt::format(" +lat_0={}", parallels[0]);
  } else if (!parallels.empty()) {
    words += fmt::format(" +lat_ts={}", parallels[0]);
    if (origin.empty() && projection.proj == "stere")
      origin = parallels[0] < 0 ? " +lat_0=-90" : " +lat_0=90";
  }
  if (parallels.empty() || projection.is_conic)
    words += proj_word("k_0", said, {kOriginScale, kMeridianScale});
  return words + origin +
         proj_word("lon_0", said, {projection.longitude, kOriginLongitude, kMeridian}) +
         proj_word("x_0", said, {"false_easting"}, metres) +
         proj_word("y_0", said, {"false_northing"}, metres);
}

/// CF has no default for the figure of the Earth. GDAL and pyproj take WGS 84.
Datum datum_of(const Attributes& said) {
  Datum datum;
  datum.name = text_in(said, "horizontal_datum_name").value_or("");
  if (lower_case(datum.name).starts_with("unknown")) datum.name.clear();
  datum.prime_meridian = number_in(said, "longitude_of_prime_meridian").value_or(0);
  const std::optional<double> major = number_in(said, "semi_major_axis");
  const std::optional<double> radius = major ? major : number_in(said, "earth_radius");
  if (!radius) return datum;
  const double minor = number_in(said, "semi_minor_axis").value_or(*radius);
  datum.semi_major_axis = *radius;
  datum.inverse_flattening = number_in(said, "inverse_flattening")
                                 .value_or(minor == *radius ? 0 : *radius / (*radius - minor));
  return datum;
}

/// Null if CF has no name for this method.
const Projection* projection_of(const std::string& method) {
  constexpr std::pair<std::string_view, std::string_view> kWords[] = {
      {"albers", "albers_conical_equal_area"},
      {"azimuthalequidistant", "azimuthal_equidistant"},
      {"azimuthalequalarea", "lambert_azimuthal_equal_area"},
      {"conformalconic", "lambert_conformal_conic"},
      {"conicconformal", "lambert_conformal_conic"},
      {"cylindricalequalarea", "lambert_cylindrical_equal_area"},
      {"oblique", ""},
      {"orientated", ""},
      {"transversemercator", "transverse_mercator"},
      {"gausskruger", "transverse_mercator"},
      {"mercator", "mercator"},
      {"orthographic", "orthographic"},
      {"doublestereographic", ""},
      {"polarstereographic", "polar_stereographic"},
      {"thpole", "polar_stereographic"},
      {"stereographic", "stereographic"},
      {"sinusoidal", "sinusoidal"}};
  for (const auto& [word, name] : kWords) {
    if (method.find(word) == std::string::npos) continue;
    return name.empty() ? nullptr : std::ranges::find(kProjections, name, &Projection::cf);
  }
  return nullptr;
}

Attributes geographic_parameters(const WktFacts& wkt) {
  if (wkt.method.empty()) return {{"grid_mapping_name", "latitude_longitude"}};
  const auto latitude = wkt.parameter({"olatp", "gridnorthpolelatitudenetcdfcfconvention"});
  if (!latitude) return {};
  const double longitude =
      wkt.parameter({"gridnorthpolelongitudenetcdfcfconvention"})
          .value_or(std::remainder(wkt.parameter({"lon0"}).value_or(0) - 180, 360));
  return {{"grid_mapping_name", "rotated_latitude_longitude"},
          {"grid_north_pole_latitude", *latitude},
          {"grid_north_pole_longitude", longitude},
          {"north_pole_grid_longitude",
           wkt.parameter({"olonp", "northpolegridlongitudenetcdfcfconvention"}).value_or(0)}};
}

Attributes projection_parameters(const WktFacts& wkt) {
  const Projection* projection = projection_of(wkt.method);
  if (projection == nullptr) return {};
  std::optional<double> latitude = wkt.parameter(
      {"latitudeoforigin", "latitudeofcenter", "latitudeofnaturalorigin", "latitudeoffalseorigin"});
  std::optional<double> parallel = wkt.parameter(
      {"standardparallel1", "latitudeof1ststandardparallel", "latitudeofstandardparallel"});
  if (projection->cf == "polar_stereographic") {
    // WKT 1 calls the standard parallel the origin.
    if (!parallel && std::abs(latitude.value_or(90)) != 90) parallel = latitude;
    latitude = std::copysign(90, parallel.value_or(latitude.value_or(90)));
  }
  if (projection->is_conic && !parallel) parallel = latitude;
  Attributes said{
      {"grid_mapping_name", std::string(projection->cf)},
      {projection->longitude,
       wkt.parameter({"centralmeridian", "longitudeofcenter", "longitudeofnaturalorigin",
                      "longitudeoffalseorigin", "longitudeoforigin"})
           .value_or(0)},
      {"false_easting", wkt.parameter({"falseeasting", "eastingatfalseorigin"}).value_or(0)},
      {"false_northing", wkt.parameter({"falsenorthing", "northingatfalseorigin"}).value_or(0)}};
  if (latitude) said[kOriginLatitude] = *latitude;
  if (parallel) said["standard_parallel"] = *parallel;
  const auto second = wkt.parameter({"standardparallel2", "latitudeof2ndstandardparallel"});
  if (parallel && second) said["standard_parallel"] = fmt::format("{} {}", *parallel, *second);
  const double scale = wkt.parameter({"scalefactor", "scalefactoratnaturalorigin"}).value_or(1);
  if (scale != 1 ||
      (!parallel && (projection->proj == "stere" || projection->proj.ends_with("merc"))))
    said[projection->proj == "tmerc" ? kMeridianScale : kOriginScale] = scale;
  return said;
}

}  // namespace

std::string crs_of_cf_parameters(const Attributes& said, double metres, const std::string& name) {
  const std::string mapping = text_in(said, "grid_mapping_name").value_or("");
  if (mapping.empty()) return "";
  const auto* projection = std::ranges::find(kProjections, mapping, &Projection::cf);
  const std::optional<double> pole = number_in(said, "grid_north_pole_longitude");
  std::string words;
  if (projection != kProjections.end()) {
    words = projection_words(*projection, said, metres);
  } else if (mapping == "latitude_longitude") {
    words = "+proj=longlat";
  } else if (mapping == "rotated_latitude_longitude" && pole) {
    words = fmt::format("+proj=ob_tran +o_proj=longlat +lon_0={} +o_lon_p={}", *pole + 180,
                        number_in(said, "north_pole_grid_longitude").value_or(0)) +
            proj_word("o_lat_p", said, {"grid_north_pole_latitude"});
  } else {
    throw InputError("{}: the grid mapping '{}' cannot be read from its parameters; add crs_wkt",
                     name, mapping);
  }
  return crs_of_proj(words, datum_of(said));
}

Attributes cf_parameters_of(const std::string& crs) {
  const WktFacts wkt(crs);
  const std::string text = lower_case(crs);
  const auto mentions = [&text](const char* word) { return text.find(word) != std::string::npos; };
  if (wkt.semi_major_axis <= 0 || mentions("unit[\"grad")) return {};
  Attributes said = wkt.is_geographic ? geographic_parameters(wkt) : projection_parameters(wkt);
  if (said.empty()) return said;
  // Web Mercator projects an ellipsoid's coordinates as if they were on a sphere.
  if (wkt.inverse_flattening == 0 || mentions("pseudo-mercator") || mentions("auxiliary_sphere")) {
    said["earth_radius"] = wkt.semi_major_axis;
  } else {
    said["semi_major_axis"] = wkt.semi_major_axis;
    said["inverse_flattening"] = wkt.inverse_flattening;
  }
  said["longitude_of_prime_meridian"] = wkt.prime_meridian;
  return said;
}

bool is_list_of_numbers(const std::string& attribute) { return attribute == "standard_parallel"; }

}  // namespace gpuproc
