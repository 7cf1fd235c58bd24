#pragma once

#include <cpl_conv.h>
#include <cpl_minixml.h>
#include <gdal.h>
#include <ogr_srs_api.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/forks.hpp"
#include "core/shared_library.hpp"
#include "io/map/georeference.hpp"

/// GDAL's functions, loaded when the first is called. Linked, GDAL and the hundred libraries behind
/// it would multiply the time that every command takes to start.
namespace gpuproc::gdal {

/// Throws DeviceError if GDAL is not installed.
[[nodiscard]] const SharedLibrary& library();

/// While it lives, GDAL's own cache grows by at most about `bytes`. The process has only one such
/// cache, so its limit is put back afterwards.
class CacheLimit {
 public:
  explicit CacheLimit(Index bytes);
  CacheLimit(const CacheLimit&) = delete;
  CacheLimit& operator=(const CacheLimit&) = delete;
  ~CacheLimit();

 private:
  ForkDelay delay_;  // A child would keep the lower limit.
  Index bytes_;
};

/// How many of `wanted` threads GDAL can be asked to use. It keeps its threads for the next call,
/// and in a forked child it would wait for them for ever.
[[nodiscard]] int usable_threads(int wanted);

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare.
#define GPUPROC_GDAL_FUNCTION(name)                                            \
  constexpr auto name = [](auto... arguments) {                                \
    const ForkDelay delay;                                                     \
    static auto* const function = library().function<decltype(::name)>(#name); \
    return function(arguments...);                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

GPUPROC_GDAL_FUNCTION(CPLDestroyXMLNode);
GPUPROC_GDAL_FUNCTION(CPLGetXMLValue);
GPUPROC_GDAL_FUNCTION(CPLParseXMLString);
GPUPROC_GDAL_FUNCTION(CPLPopErrorHandler);
GPUPROC_GDAL_FUNCTION(CPLPushErrorHandler);
GPUPROC_GDAL_FUNCTION(CPLSetThreadLocalConfigOption);
GPUPROC_GDAL_FUNCTION(GDALClose);
GPUPROC_GDAL_FUNCTION(GDALCreate);
GPUPROC_GDAL_FUNCTION(GDALCreateColorTable);
GPUPROC_GDAL_FUNCTION(GDALCreateCopy);
GPUPROC_GDAL_FUNCTION(GDALDatasetRasterIOEx);
GPUPROC_GDAL_FUNCTION(GDALDestroyColorTable);
GPUPROC_GDAL_FUNCTION(GDALFlushCache);
GPUPROC_GDAL_FUNCTION(GDALGetBlockSize);
GPUPROC_GDAL_FUNCTION(GDALGetCacheMax64);
GPUPROC_GDAL_FUNCTION(GDALGetCacheUsed64);
GPUPROC_GDAL_FUNCTION(GDALGetDataCoverageStatus);
GPUPROC_GDAL_FUNCTION(GDALGetDataTypeByName);
GPUPROC_GDAL_FUNCTION(GDALGetDataTypeSizeBytes);
GPUPROC_GDAL_FUNCTION(GDALGetDatasetDriver);
GPUPROC_GDAL_FUNCTION(GDALGetDescription);
GPUPROC_GDAL_FUNCTION(GDALGetDriverByName);
GPUPROC_GDAL_FUNCTION(GDALGetGCPCount);
GPUPROC_GDAL_FUNCTION(GDALGetGeoTransform);
GPUPROC_GDAL_FUNCTION(GDALGetMaskBand);
GPUPROC_GDAL_FUNCTION(GDALGetMaskFlags);
GPUPROC_GDAL_FUNCTION(GDALGetMetadata);
GPUPROC_GDAL_FUNCTION(GDALGetProjectionRef);
GPUPROC_GDAL_FUNCTION(GDALGetRasterBand);
GPUPROC_GDAL_FUNCTION(GDALGetRasterCount);
GPUPROC_GDAL_FUNCTION(GDALGetRasterDataType);
GPUPROC_GDAL_FUNCTION(GDALGetRasterNoDataValue);
GPUPROC_GDAL_FUNCTION(GDALGetRasterOffset);
GPUPROC_GDAL_FUNCTION(GDALGetRasterScale);
GPUPROC_GDAL_FUNCTION(GDALGetRasterUnitType);
GPUPROC_GDAL_FUNCTION(GDALGetRasterXSize);
GPUPROC_GDAL_FUNCTION(GDALGetRasterYSize);
GPUPROC_GDAL_FUNCTION(GDALIdentifyDriver);
GPUPROC_GDAL_FUNCTION(GDALOpenEx);
GPUPROC_GDAL_FUNCTION(GDALRasterIO);
GPUPROC_GDAL_FUNCTION(GDALSetCacheMax64);
GPUPROC_GDAL_FUNCTION(GDALSetColorEntry);
GPUPROC_GDAL_FUNCTION(GDALSetDescription);
GPUPROC_GDAL_FUNCTION(GDALSetGeoTransform);
GPUPROC_GDAL_FUNCTION(GDALSetMetadataItem);
GPUPROC_GDAL_FUNCTION(GDALSetProjection);
GPUPROC_GDAL_FUNCTION(GDALSetRasterColorTable);
GPUPROC_GDAL_FUNCTION(GDALSetRasterNoDataValue);
GPUPROC_GDAL_FUNCTION(GDALSetRasterUnitType);
GPUPROC_GDAL_FUNCTION(OSRDestroySpatialReference);
GPUPROC_GDAL_FUNCTION(OSRExportToWktEx);
GPUPROC_GDAL_FUNCTION(OSRGetAuthorityCode);
GPUPROC_GDAL_FUNCTION(OSRGetLinearUnits);
GPUPROC_GDAL_FUNCTION(OSRImportFromEPSG);
GPUPROC_GDAL_FUNCTION(OSRImportFromProj4);
GPUPROC_GDAL_FUNCTION(OSRImportFromWkt);
GPUPROC_GDAL_FUNCTION(OSRIsGeographic);
GPUPROC_GDAL_FUNCTION(OSRIsSameEx);
GPUPROC_GDAL_FUNCTION(OSRNewSpatialReference);
GPUPROC_GDAL_FUNCTION(OSRSetGeogCS);
GPUPROC_GDAL_FUNCTION(VSIFree);
GPUPROC_GDAL_FUNCTION(VSIGetMemFileBuffer);
GPUPROC_GDAL_FUNCTION(VSIRmdirRecursive);

#undef GPUPROC_GDAL_FUNCTION

/// While it lives, GDAL prints nothing from this thread, and its failures can be asked for.
class Calls {
 public:
  Calls();
  Calls(const Calls&) = delete;
  Calls& operator=(const Calls&) = delete;
  ~Calls();

  /// Throws an Error of kind `fault`, "`doing`: GDAL's cause", unless `succeeded`. Some functions
  /// return nothing, so a failure that GDAL only noted counts too.
  void require(bool succeeded, Fault fault, const std::string& doing) const;

 private:
  static void note(CPLErr severity, CPLErrorNum number, const char* message);

  Calls* outer_;
  std::string first_failure_;
};

/// One of GDAL's configuration options, for this thread and for a while.
class ThreadSetting {
 public:
  ThreadSetting(const char* key, const char* value) : key_(key) {
    CPLSetThreadLocalConfigOption(key, value);
  }
  ThreadSetting(const ThreadSetting&) = delete;
  ThreadSetting& operator=(const ThreadSetting&) = delete;
  ~ThreadSetting() { CPLSetThreadLocalConfigOption(key_, nullptr); }

 private:
  const char* key_;
};

/// Texts as GDAL takes them: an array that ends in null.
class TextList {
 public:
  explicit TextList(std::vector<std::string> texts);
  TextList(const TextList&) = delete;
  TextList& operator=(const TextList&) = delete;
  ~TextList() = default;

  [[nodiscard]] char** get() { return pointers_.data(); }

 private:
  std::vector<std::string> texts_;
  std::vector<char*> pointers_;
};

struct CloseDataset {
  void operator()(void* dataset) const { GDALClose(dataset); }
};
using DatasetHandle = std::unique_ptr<void, CloseDataset>;

using XmlTree = std::unique_ptr<CPLXMLNode, void (*)(CPLXMLNode*)>;

/// `text` is from the file `origin`. Throws InputError.
[[nodiscard]] XmlTree parse_xml(const std::string& text, const std::filesystem::path& origin);

/// A local GeoTIFF or ENVI file, or a VRT that inspect_vrt() has passed. Throws InputError.
[[nodiscard]] DatasetHandle open_raster(const std::filesystem::path& path);

/// Throws InputError unless GDAL's reading of an ENVI header accounts for exactly the bytes of the
/// image. It would take a missing end for zeros. Other formats pass.
void require_as_described(const std::filesystem::path& path, GDALDatasetH dataset);

/// Reads the metadata of a dataset or a band, as text.
[[nodiscard]] Attributes metadata_of(GDALMajorObjectH object, const char* domain = nullptr);

[[nodiscard]] std::optional<Georeference> georeference_of(GDALDatasetH dataset);
void set_georeference(GDALDatasetH dataset, Georeference georeference);

}  // namespace gpuproc::gdal
