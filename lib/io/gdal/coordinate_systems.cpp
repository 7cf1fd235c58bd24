#include "io/gdal/coordinate_systems.hpp"

#include <atomic>
#include <cmath>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/gdal/library.hpp"
#include "io/text_file.hpp"

namespace gpuproc {
namespace {

constexpr std::string_view kCodePrefix = "EPSG:";

struct DestroySystem {
  void operator()(OGRSpatialReferenceH system) const { gdal::OSRDestroySpatialReference(system); }
};
using System = std::unique_ptr<std::remove_pointer_t<OGRSpatialReferenceH>, DestroySystem>;

/// GDAL's more lenient parser would also follow file names and URLs.
System parse(std::string crs) {
  const gdal::Calls calls;
  System system(gdal::OSRNewSpatialReference(nullptr));
  OGRErr error = OGRERR_NONE;
  if (crs.starts_with(kCodePrefix)) {
    const Index code = parse_integer(crs.substr(kCodePrefix.size())).value_or(0);
    error = gdal::OSRImportFromEPSG(system.get(), static_cast<int>(std::min(code, kGiB)));
  } else if (crs.starts_with('+')) {
    error = gdal::OSRImportFromProj4(system.get(), crs.c_str());
  } else {
    char* text = crs.data();
    error = gdal::OSRImportFromWkt(system.get(), &text);
  }
  if (error != OGRERR_NONE) {
    calls.require(false, Fault::input, fmt::format("unknown coordinate system '{:.60}'", crs));
  }
  return system;
}

bool has_gdal(const std::string& otherwise) {
  try {
    std::ignore = gdal::library();
    return true;
  } catch (const DeviceError& error) {
    log::warning("{}: {}", otherwise, error.what());
    return false;
  }
}

std::string taken(char* text) {
  std::string copy = text != nullptr ? text : "";
  gdal::VSIFree(static_cast<void*>(text));
  return copy;
}

/// Empty if that version of WKT cannot express it.
std::string wkt_of(const System& system, const char* version) {
  const gdal::Calls calls;
  char* text = nullptr;
  gdal::OSRExportToWktEx(system.get(), &text, gdal::TextList({version}).get());
  return taken(text);
}

/// Version 1 where that will do, since older programs read no other.
std::string wkt_of(const System& system) {
  const std::string first = wkt_of(system, "FORMAT=WKT1");
  const bool is_whole = !first.empty() && first.find("custom_proj4") == std::string::npos;
  return is_whole ? first : wkt_of(system, "FORMAT=WKT2_2018");
}

std::string units_of(const System& system) {
  if (gdal::OSRIsGeographic(system.get()) != 0) return "degrees";
  char* name = nullptr;
  return gdal::OSRGetLinearUnits(system.get(), &name) == 1 || name == nullptr ? "m" : name;
}

/// A file of one pixel that GDAL writes in memory, to show what a format makes of a georeference.
class TrialPixel {
 public:
  TrialPixel(const char* driver, const Georeference& georeference) {
    const gdal::DatasetHandle pixel(gdal::GDALCreate(
        gdal::GDALGetDriverByName(driver), path(".bin").c_str(), 1, 1, 1, GDT_Byte, nullptr));
    if (pixel) gdal::set_georeference(pixel.get(), georeference);
  }
  TrialPixel(const TrialPixel&) = delete;
  TrialPixel& operator=(const TrialPixel&) = delete;
  ~TrialPixel() { gdal::VSIRmdirRecursive(folder_.c_str()); }

  [[nodiscard]] std::string text_of(const char* extension) const {
    vsi_l_offset size = 0;
    const GByte* bytes = gdal::VSIGetMemFileBuffer(path(extension).c_str(), &size, 0);
    return {bytes, bytes + size};
  }

  [[nodiscard]] Georeference read_back() const {
    gdal::TextList drivers({"GTiff", "ENVI"});
    gdal::TextList siblings({"pixel.bin", "pixel.hdr"});
    const gdal::DatasetHandle pixel(gdal::GDALOpenEx(path(".bin").c_str(), GDAL_OF_RASTER,
                                                     drivers.get(), nullptr, siblings.get()));
    return (pixel ? gdal::georeference_of(pixel.get()) : std::nullopt).value_or(Georeference());
  }

 private:
  [[nodiscard]] std::string path(const char* extension) const {
    return folder_ + "/pixel" + extension;
  }

  static inline std::atomic<Index> count = 0;
  std::string folder_ = fmt::format("/vsimem/gpuproc-{}", count++);
};

}  // namespace

std::string as_wkt(const std::string& crs) {
  if (!crs.starts_with(kCodePrefix) || !has_gdal(crs + " is recorded by its code alone"))
    return crs;
  return wkt_of(parse(crs));
}

std::string crs_of_text(const std::string& text) {
  std::string upper = upper_case(trimmed(text));
  // GDAL would take SNAP's own spelling of WGS 84 for another datum.
  if (upper.starts_with("GEOGCS[\"WGS84(DD)\"")) return "EPSG:4326";
  if (upper.starts_with(kCodePrefix)) return upper;
  if (upper.starts_with("+INIT=EPSG:")) return split(upper.substr(upper.find('=') + 1), ' ')[0];
  if (upper.starts_with("+PROJ=")) return wkt_of(parse(trimmed(text)));
  return upper.ends_with(']') ? text : "";
}

std::string crs_of_proj(const std::string& projection, const Datum& datum) {
  const Datum wgs84;
  // Files may hold these numbers in single precision.
  const bool is_wgs84 = datum.semi_major_axis == wgs84.semi_major_axis &&
                        datum.prime_meridian == 0 &&
                        std::abs(datum.inverse_flattening - wgs84.inverse_flattening) < 1e-4 &&
                        (datum.name.empty() || datum.name.find("84") != std::string::npos);
  if (is_wgs84 && projection == "+proj=longlat") return "EPSG:4326";
  if (is_wgs84) return wkt_of(parse(projection + " +datum=WGS84"));
  const System system =
      parse(projection + fmt::format(" +pm={} ", datum.prime_meridian) +
            (datum.inverse_flattening == 0
                 ? fmt::format("+R={}", datum.semi_major_axis)
                 : fmt::format("+a={} +rf={}", datum.semi_major_axis, datum.inverse_flattening)));
  if (!datum.name.empty() && !projection.starts_with("+proj=ob_tran")) {
    const gdal::Calls calls;
    gdal::OSRSetGeogCS(system.get(), datum.name.c_str(), datum.name.c_str(), nullptr,
                       datum.semi_major_axis, datum.inverse_flattening, nullptr,
                       datum.prime_meridian, nullptr, 0.0);
  }
  return wkt_of(system);
}

std::string crs_for_geotiff(const std::string& crs) {
  if (crs.empty()) return crs;
  const gdal::Calls calls;
  const auto as_held = [](const std::string& given) {
    const TrialPixel pixel("GTiff", {{1, 1, 0, 1, 0, -1}, given});
    return pixel.text_of(".bin.aux.xml").empty() ? pixel.read_back().crs : "";
  };
  if (!as_held(crs).empty()) return crs;
  // The keys can name any system by its code, but GDAL writes only projections that WKT 1 knows.
  // So it is given such a projection under the code, of which it writes the code alone.
  const System system = parse(crs);
  if (const char* code = gdal::OSRGetAuthorityCode(system.get(), nullptr)) {
    std::string wkt = wkt_of(parse("EPSG:3395"));
    wkt.replace(wkt.rfind("3395"), 4, code);
    if (is_same_crs(as_held(wkt), crs)) return wkt;
  }
  throw UsageError(About{"format"},
                   "a GeoTIFF has no keys for this scene's coordinate system; write HDF5");
}

bool is_same_crs(const std::string& one, const std::string& other) {
  if (one == other || one.empty() || other.empty()) return one == other;
  gdal::TextList options({"IGNORE_DATA_AXIS_TO_SRS_AXIS_MAPPING=YES",
                          "CRITERION=EQUIVALENT_EXCEPT_AXIS_ORDER_GEOGCRS"});
  return gdal::OSRIsSameEx(parse(one).get(), parse(other).get(), options.get()) != 0;
}

std::string units_of_crs(const std::string& crs) { return crs.empty() ? "" : units_of(parse(crs)); }

std::string envi_map_fields(const Georeference& georeference, Extent size) {
  if (!has_gdal("the headers get no map info")) return "";
  const gdal::Calls calls;
  const TrialPixel pixel("ENVI", georeference);
  const std::string header = pixel.text_of(".hdr");
  if (header.empty()) throw OutputError("cannot put the georeference in an ENVI header");
  const bool is_on_earth = !georeference.crs.empty() && !georeference.crs.starts_with("LOCAL_CS");
  if (is_on_earth && header.find("coordinate system string") == std::string::npos) {
    throw UsageError(About{"format"},
                     "an ENVI header cannot hold this scene's coordinate system; write HDF5");
  }
  if (!georeference.has_pixels_of(pixel.read_back(), size)) {
    throw UsageError(About{"format"},
                     "an ENVI header cannot place this image, whose grid is rotated and whose "
                     "pixels are oblong or mirrored; write GeoTIFF or HDF5");
  }
  std::string fields;
  for (const std::string& line : lines_of(header)) {
    for (const char* key : {"map info", "projection info", "coordinate system string"}) {
      if (line.starts_with(key)) fields += line + "\n";
    }
  }
  return fields;
}

std::optional<Georeference> envi_georeference(const std::filesystem::path& image) {
  if (!has_gdal("the map info of " + image.string() + " is left out")) return std::nullopt;
  return gdal::georeference_of(gdal::open_raster(image).get());
}

}  // namespace gpuproc
