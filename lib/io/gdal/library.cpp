#include "io/gdal/library.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "core/host.hpp"
#include "core/text.hpp"
#include "io/gdal/coordinate_systems.hpp"
#include "io/gdal/raster_names.hpp"

namespace gpuproc::gdal {
namespace {

namespace fs = std::filesystem;

thread_local Calls* innermost = nullptr;

/// What the CacheLimits of jobs that run side by side share.
struct SharedCache {
  std::mutex mutex;
  Index own_limit = 0;  ///< This and the next are from before the first of them.
  Index used = 0;
  Index allowed = 0;  ///< The sum of their bytes.

  void allow(Index more) {
    const std::scoped_lock lock(mutex);
    if (allowed == 0) {
      own_limit = GDALGetCacheMax64();
      used = GDALGetCacheUsed64();
    }
    allowed += more;
    GDALSetCacheMax64(allowed > 0 ? std::min(own_limit, used + allowed) : own_limit);
  }
};

SharedCache shared_cache;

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
    // GDAL's other users in this process may register no drivers once there are some, so all are
    // registered. open_raster() still allows only three.
    gdal.function<void()>("GDALAllRegister")();
    return gdal;
  }
  // No other driver is set up, so no file can lead to a server or a database.
  for (const std::string driver : {"GTiff", "COG", "ENVI", "MEM", "VRT"}) {
    gdal.function<void()>("GDALRegister_" + driver)();
  }
  // GDAL's cache defaults to a twentieth of the machine's memory. Inputs go through our own cache.
  if (std::getenv("GDAL_CACHEMAX") == nullptr) {
    gdal.function<decltype(::GDALSetCacheMax64)>("GDALSetCacheMax64")(128 * kMiB);
  }
  return gdal;
}

}  // namespace

const SharedLibrary& library() {
  const ForkDelay delay;
  static const SharedLibrary loaded = load();
  return loaded;
}

CacheLimit::CacheLimit(Index bytes) : bytes_(std::clamp(bytes, kMiB, 1024 * kGiB)) {
  shared_cache.allow(bytes_);
}

CacheLimit::~CacheLimit() { shared_cache.allow(-bytes_); }

int usable_threads(int wanted) {
  static std::atomic<pid_t> owner = 0;
  pid_t found = 0;
  return wanted > 1 && (owner.compare_exchange_strong(found, getpid()) || found == getpid())
             ? wanted
             : 1;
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

XmlTree parse_xml(const std::string& text, const fs::path& origin) {
  if (text.empty()) throw InputError("{} is empty", origin.string());
  const Calls calls;
  XmlTree tree(CPLParseXMLString(text.c_str()), [](CPLXMLNode* root) { CPLDestroyXMLNode(root); });
  calls.require(tree != nullptr, Fault::input, "cannot read " + origin.string());
  return tree;
}

DatasetHandle open_raster(const fs::path& path) {
  // GDAL gives a meaning to names such as /vsicurl/... and GTIFF_DIR:..., but not to real paths.
  const fs::path local = fs::absolute(path);
  std::error_code missing;
  if (!fs::is_regular_file(local, missing) || local.string().starts_with("/vsi")) {
    throw InputError("{} is missing, or is no local file", path.string());
  }
  // It looks for no sidecar but these; an overview could be in any format.
  std::vector<std::string> names{local.filename()};
  for (const fs::path& sidecar : sidecars_of(local)) {
    require_plain_sidecar(sidecar);
    names.push_back(sidecar.filename());
  }
  TextList siblings(names);
  TextList drivers(is_vrt(local) ? std::vector<std::string>{"VRT"}
                                 : std::vector<std::string>{"GTiff", "ENVI"});
  const Calls calls;
  DatasetHandle dataset(GDALOpenEx(local.c_str(), GDAL_OF_RASTER | GDAL_OF_VERBOSE_ERROR,
                                   drivers.get(), nullptr, siblings.get()));
  if (!dataset) calls.require(false, Fault::input, "cannot read " + path.string());
  return dataset;
}

void require_as_described(const fs::path& path, GDALDatasetH dataset) {
  const Attributes header = metadata_of(dataset, "ENVI");
  if (std::string_view(GDALGetDescription(GDALGetDatasetDriver(dataset))) != "ENVI") return;
  for (const auto& field : header) {
    const std::string name = lower_case(field.first);
    const std::string bare = name.substr(std::min(name.find_first_not_of("_\t"), name.size()));
    const std::array decisive{"byte_order",    "data_type",         "interleave",
                              "header_offset", "data_ignore_value", "data_gain_values",
                              "map_info",      "band_names"};
    if (bare == name || std::ranges::count(decisive, bare) == 0) continue;
    throw InputError("the header of {} indents its line '{}', which GDAL then passes over",
                     path.string(), join(split(bare, '_'), " "));
  }
  if (text_in(header, "file_compression").value_or("0") != "0") return;
  const GDALDataType type = GDALGetRasterDataType(GDALGetRasterBand(dataset, 1));
  const Index expected =
      parse_integer(text_in(header, "header_offset").value_or("")).value_or(0) +
      element_count({GDALGetRasterYSize(dataset), GDALGetRasterXSize(dataset),
                     GDALGetRasterCount(dataset), GDALGetDataTypeSizeBytes(type)});
  const bool has_padding =
      text_in(header, "major_frame_offsets").value_or("").find_first_of("123456789") !=
      std::string::npos;
  std::error_code unknown;
  const auto bytes = static_cast<Index>(fs::file_size(path, unknown));
  if (bytes == expected || (has_padding && bytes > expected)) return;
  throw InputError("{} has {} bytes, but its header describes {}", path.string(), bytes, expected);
}

Attributes metadata_of(GDALMajorObjectH object, const char* domain) {
  Attributes found;
  for (const char* const* item = GDALGetMetadata(object, domain);
       item != nullptr && *item != nullptr; ++item) {
    const std::string text = *item;
    const std::size_t equals = text.find('=');
    if (equals != std::string::npos) found[text.substr(0, equals)] = text.substr(equals + 1);
  }
  for (const char* ours : {"geotransform", "crs_wkt", "map_units", "_FillValue"}) found.erase(ours);
  return found;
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
