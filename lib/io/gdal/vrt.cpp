#include "io/gdal/vrt.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "core/text.hpp"
#include "io/gdal/library.hpp"
#include "io/gdal/raster_names.hpp"
#include "io/text_file.hpp"

namespace gpuproc::gdal {
namespace {

namespace fs = std::filesystem;

std::string text_at(const CPLXMLNode* node, const char* path, const char* otherwise = "") {
  return CPLGetXMLValue(node, path, otherwise);
}

Index number_at(const CPLXMLNode* node, const char* path, Index otherwise) {
  return std::clamp(parse_integer(trimmed(text_at(node, path))).value_or(otherwise), -kHuge, kHuge);
}

class VrtInspector {
 public:
  explicit VrtInspector(FileSet& files) : files_(files) {}

  VrtFacts facts;

  void inspect(const fs::path& vrt, int depth) {
    if (depth > kDeepest) refuse(vrt, "is in a loop of VRTs, or they nest too deep");
    files_.add(vrt);
    const XmlTree tree = parse_xml(read_text_file(vrt, 64 * kMiB, Fault::input), vrt);
    walk(tree.get(), {vrt, depth});
  }

 private:
  static constexpr int kDeepest = 64;

  struct Scope {
    fs::path vrt;
    int depth = 0;  ///< The depth of nesting, counting XML elements and VRTs together.
    const CPLXMLNode* dataset = nullptr;
    const CPLXMLNode* parent = nullptr;
    /// The sources of the band that this scope is inside, if any.
    std::vector<fs::path>* sources = nullptr;
  };

  [[noreturn]] static void refuse(const fs::path& vrt, const std::string& cause) {
    throw InputError("{} {}", vrt.string(), cause);
  }

  /// GDAL ignores the case of names, and takes an attribute in place of an element.
  void walk(const CPLXMLNode* node, const Scope& outer) {
    if (outer.depth > kDeepest) refuse(outer.vrt, "is in a loop of VRTs, or nests too deep");
    for (; node != nullptr; node = node->psNext) {
      if (node->eType != CXT_Element && node->eType != CXT_Attribute) continue;
      const std::string name = lower_case(node->pszValue);
      require_harmless(name, lower_case(text_at(node, "")), outer.vrt);
      if (name == "sourcefilename" || name == "sourcedataset") add_source(node, outer);
      std::vector<fs::path> sources;
      const bool is_own_band = name == "vrtrasterband" && outer.depth == 1;
      walk(node->psChild, {outer.vrt, outer.depth + 1, name == "vrtdataset" ? node : outer.dataset,
                           node, is_own_band ? &sources : outer.sources});
      if (is_own_band) facts.band_files.push_back(sources.size() == 1 ? sources[0] : fs::path());
    }
  }

  void require_harmless(const std::string& name, const std::string& value, const fs::path& vrt) {
    if (name == "pixelfunctioncode" || (name == "pixelfunctionlanguage" && value != "c") ||
        (name == "pixelfunctiontype" && value == "expression")) {
      refuse(vrt, "holds code, which gpuproc does not run; convert it with gdal_translate");
    }
    const std::set<std::string> plain{"vrtwarpeddataset", "vrtwarpedrasterband",
                                      "vrtsourcedrasterband", "vrtderivedrasterband",
                                      "vrtrawrasterband"};
    // These name files in ways of their own.
    const std::set<std::string> indirect{
        "openoptions", "rpctransformer",     "geoloctransformer", "arraysource",
        "group",       "verticalshiftgrids", "destinationdataset"};
    if (indirect.contains(name) || (name == "subclass" && !plain.contains(value))) {
      refuse(vrt,
             fmt::format("uses {}, which gpuproc does not read; convert it with gdal_translate",
                         name == "subclass" ? value : name));
    }
    facts.is_warped |= name == "subclass" && value == "vrtwarpeddataset";
  }

  void add_source(const CPLXMLNode* node, const Scope& scope) {
    const std::string name = text_at(node, "");
    const bool is_raw = lower_case(text_at(scope.parent, "subClass")) == "vrtrawrasterband";
    const std::string relative = text_at(node, "relativeToVRT", is_raw ? "1" : "0");
    std::error_code missing;
    const fs::path file =
        relative == "1" ? fs::canonical(scope.vrt, missing).parent_path() / name : fs::path(name);
    // To GDAL, PREFIX:... names a server or a subdataset, and text with < may be a VRT itself.
    const bool is_plain = (relative == "0" || relative == "1") && !name.starts_with("/vsi") &&
                          name.find(':') >= name.find('/') &&
                          name.find("://") == std::string::npos &&
                          name.find('<') == std::string::npos;
    if (!is_plain || !fs::is_regular_file(file, missing))
      refuse(scope.vrt,
             fmt::format("has the source '{:.200}', which is missing or no local file", name));
    files_.add(file);
    if (is_raw) return require_whole_raw_band(file, scope);
    if (!band_counts_.contains(file)) band_counts_[file] = add_raster(file, scope);
    if (scope.sources != nullptr)
      scope.sources->push_back(band_counts_[file] == 1 ? file : fs::path());
  }

  /// Returns the number of its bands.
  int add_raster(const fs::path& file, const Scope& scope) {
    for (const char* extension : {".ovr", ".OVR"}) require_plain_sidecar(file.string() + extension);
    for (const fs::path& sidecar : sidecars_of(file)) files_.add(sidecar);
    if (is_vrt(file)) inspect(file, scope.depth + 1);
    const Calls calls;
    GDALDriverH driver = is_image(file) ? GDALIdentifyDriver(file.c_str(), nullptr) : nullptr;
    const std::string format = driver != nullptr ? GDALGetDescription(driver) : "";
    if (is_vrt(file) ? format != "VRT" : format != "GTiff" && format != "ENVI") {
      refuse(scope.vrt, fmt::format("has the source {}, which is no GeoTIFF, ENVI or VRT file",
                                    file.string()));
    }
    const DatasetHandle dataset = open_raster(file);
    require_as_described(file, dataset.get());
    if (facts.first_raster.empty() && !is_vrt(file)) facts.first_raster = file;
    return GDALGetRasterCount(dataset.get());
  }

  /// GDAL would read the missing end of a raw file as zeros.
  static void require_whole_raw_band(const fs::path& file, const Scope& scope) {
    const Index rows = number_at(scope.dataset, "rasterYSize", 1);
    const Index columns = number_at(scope.dataset, "rasterXSize", 1);
    const Index size = GDALGetDataTypeSizeBytes(
        GDALGetDataTypeByName(text_at(scope.parent, "dataType", "Byte").c_str()));
    const auto reach = [](Index count, Index step) {
      return capped_product(std::max<Index>(count - 1, 0), std::max<Index>(step, 0));
    };
    const Index pixel = number_at(scope.parent, "PixelOffset", size);
    const Index line = number_at(scope.parent, "LineOffset", reach(columns + 1, pixel));
    const Index end = number_at(scope.parent, "ImageOffset", 0) + reach(rows, line) +
                      reach(columns, pixel) + size;
    std::error_code unknown;
    if (const auto bytes = static_cast<Index>(fs::file_size(file, unknown)); bytes < end) {
      throw InputError("{} has {} bytes, but {} describes {}", file.string(), bytes,
                       scope.vrt.string(), end);
    }
  }

  FileSet& files_;
  std::map<fs::path, int> band_counts_;
};

}  // namespace

VrtFacts inspect_vrt(const fs::path& path, FileSet& files) {
  VrtInspector inspector(files);
  inspector.inspect(path, 0);
  return inspector.facts;
}

}  // namespace gpuproc::gdal
