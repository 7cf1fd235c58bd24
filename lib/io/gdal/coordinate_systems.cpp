#include "io/gdal/coordinate_systems.hpp"

#include <atomic>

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

}  // namespace

std::string as_wkt(const std::string& crs) {
  if (!crs.starts_with(kCodePrefix) || !has_gdal(crs + " is recorded by its code alone"))
    return crs;
  char* text = nullptr;
  gdal::OSRExportToWkt(parse(crs).get(), &text);
  std::string wkt = text != nullptr ? text : crs;
  gdal::VSIFree(static_cast<void*>(text));
  return wkt;
}

bool is_same_crs(const std::string& one, const std::string& other) {
  if (one == other || one.empty() || other.empty()) return one == other;
  gdal::TextList options({"IGNORE_DATA_AXIS_TO_SRS_AXIS_MAPPING=YES",
                          "CRITERION=EQUIVALENT_EXCEPT_AXIS_ORDER_GEOGCRS"});
  return gdal::OSRIsSameEx(parse(one).get(), parse(other).get(), options.get()) != 0;
}

std::string units_of_crs(const std::string& crs) {
  if (crs.empty()) return "";
  const System system = parse(crs);
  if (gdal::OSRIsGeographic(system.get()) != 0) return "degrees";
  char* name = nullptr;
  return gdal::OSRGetLinearUnits(system.get(), &name) == 1 || name == nullptr ? "m" : name;
}

std::string envi_map_fields(const Georeference& georeference) {
  if (!has_gdal("the headers get no map info")) return "";
  // GDAL writes the header of a single pixel in memory, and its map fields are taken from that.
  static std::atomic<Index> count = 0;
  const std::string folder = fmt::format("/vsimem/gpuproc-{}", count++);
  const gdal::Calls calls;
  gdal::DatasetHandle pixel(gdal::GDALCreate(gdal::GDALGetDriverByName("ENVI"),
                                             (folder + "/pixel.bin").c_str(), 1, 1, 1, GDT_Byte,
                                             nullptr));
  if (pixel) gdal::set_georeference(pixel.get(), georeference);
  pixel.reset();
  vsi_l_offset size = 0;
  const GByte* bytes = gdal::VSIGetMemFileBuffer((folder + "/pixel.hdr").c_str(), &size, 0);
  const std::string header(bytes, bytes + size);
  gdal::VSIRmdirRecursive(folder.c_str());
  calls.require(!header.empty(), Fault::output, "cannot put the georeference in an ENVI header");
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
