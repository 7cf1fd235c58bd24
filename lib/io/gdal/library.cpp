#include "io/gdal/library.hpp"

#include <cstdlib>
#include <utility>

#include "core/host.hpp"
#include "core/text.hpp"
#include "io/gdal/coordinate_systems.hpp"

namespace gpuproc::gdal {
namespace {

namespace fs = std::filesystem;

thread_local Calls* innermost = nullptr;

/// Pip's copy of GDAL, in <package>.libs, does not know where its package has PROJ's database.
void find_projections(const SharedLibrary& gdal) {
  const std::string data = gdal.folder().replace_extension() / "proj_data";
  std::error_code missing;
  if (gdal.folder().extension() != ".libs" || !fs::is_directory(data, missing)) return;
  gdal.function<decltype(::OSRSetPROJSearchPaths)>("OSRSetPROJSearchPaths")(TextList({data}).get());
}

SharedLibrary load() {
  // The functions that we call are the same in every release from 3.1 on.
  const SharedLibrary gdal(GPUPROC_GDAL_SONAME,
                           "GeoTIFF, ENVI and DIMAP need GDAL (Debian: gdal-bin; pip: rasterio)",
                           GPUPROC_GDAL_DIR, "libgdal[.-]*so*");
  find_projections(gdal);
  if (!host().is_ours) {
    // Its other users may set up no driver once there are some. open_raster() still allows two.
    gdal.function<void()>("GDALAllRegister")();
    return gdal;
  }
  // No other driver is set up, so no file can lead to a server or a database.
  for (const std::string driver : {"GTiff", "COG", "ENVI", "MEM", "VRT"}) {
    gdal.function<void()>("GDALRegister_" + driver)();
  }
  // Its default is a twentieth of the machine's memory. Inputs go through our own cache.
  if (std::getenv("GDAL_CACHEMAX") == nullptr) {
    gdal.function<decltype(::GDALSetCacheMax64)>("GDALSetCacheMax64")(128 * kMiB);
  }
  return gdal;
}

}  // namespace

const SharedLibrary& library() {
  static const SharedLibrary loaded = load();
  return loaded;
}

Calls::Calls() : outer_(innermost) {
  CPLPushErrorHandler(&Calls::note);
  innermost = this;
}

Calls::~Calls() {
  innermost = outer_;
  CPLPopErrorHandler();
}

void Calls::note(CPLErr severity, CPLErrorNum /*number*/, const char* message) {
  if (severity >= CE_Failure && innermost != nullptr && innermost->first_failure_.empty()) {
    innermost->first_failure_ = message;
  }
}

void Calls::require(bool succeeded, Fault fault, const std::string& doing) const {
  if (succeeded && first_failure_.empty()) return;
  throw Error(fault, doing + ": " + (first_failure_.empty() ? "GDAL failed" : first_failure_));
}

TextList::TextList(std::vector<std::string> texts) : texts_(std::move(texts)) {
  for (std::string& text : texts_) pointers_.push_back(text.data());
  pointers_.push_back(nullptr);
}

std::vector<fs::path> sidecars_of(const fs::path& raster) {
  std::vector<fs::path> found;
  const std::string stem = fs::path(raster).replace_extension();
  for (const std::string& name : {raster.string() + ".hdr", raster.string() + ".HDR", stem + ".hdr",
                                  stem + ".HDR", stem + ".tfw", raster.string() + ".aux.xml"}) {
    std::error_code missing;
    if (fs::is_regular_file(name, missing)) found.emplace_back(name);
  }
  return found;
}

DatasetHandle open_raster(const fs::path& path) {
  // GDAL gives a meaning to names such as /vsicurl/... and GTIFF_DIR:..., but not to real paths.
  const fs::path local = fs::absolute(path);
  std::error_code missing;
  if (!fs::is_regular_file(local, missing) || local.string().starts_with("/vsi")) {
    throw InputError("{} is missing, or is no local file", path.string());
  }
  // It looks for no sidecar but these; a mask or an overview could be in any format.
  std::vector<std::string> names{local.filename()};
  for (const fs::path& sidecar : sidecars_of(local)) names.push_back(sidecar.filename());
  TextList siblings(names);
  TextList drivers({"GTiff", "ENVI"});
  const Calls calls;
  DatasetHandle dataset(GDALOpenEx(local.c_str(), GDAL_OF_RASTER | GDAL_OF_VERBOSE_ERROR,
                                   drivers.get(), nullptr, siblings.get()));
  if (!dataset) calls.require(false, Fault::input, "cannot read " + path.string());
  return dataset;
}

std::optional<Georeference> georeference_of(GDALDatasetH dataset) {
  const Calls calls;
  Georeference found;
  const bool given = GDALGetGeoTransform(dataset, found.transform.data()) == CE_None;
  if (!given || found.transform == std::array<double, 6>{0, 1, 0, 0, 0, 1}) return std::nullopt;
  for (double& number : found.transform) number += 0.0;  // ENVI's rotation leaves -0.
  found.crs = GDALGetProjectionRef(dataset);
  found.units = units_of_crs(found.crs);
  return found;
}

void set_georeference(GDALDatasetH dataset, Georeference georeference) {
  GDALSetGeoTransform(dataset, georeference.transform.data());
  if (!georeference.crs.empty()) GDALSetProjection(dataset, georeference.crs.c_str());
}

}  // namespace gpuproc::gdal
