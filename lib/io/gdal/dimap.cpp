#include "io/gdal/dimap.hpp"

#include "core/text.hpp"
#include "io/gdal/coordinate_systems.hpp"
#include "io/gdal/library.hpp"
#include "io/gdal/tiff_tag.hpp"
#include "io/text_file.hpp"

namespace gpuproc {
namespace {

std::string value_at(const CPLXMLNode* node, const char* path) {
  return trimmed(gdal::CPLGetXMLValue(node, path, ""));
}

std::vector<CPLXMLNode*> children_of(const CPLXMLNode* node, std::string_view name) {
  std::vector<CPLXMLNode*> found;
  for (CPLXMLNode* child = node != nullptr ? node->psChild : nullptr; child != nullptr;
       child = child->psNext) {
    if (child->eType == CXT_Element && child->pszValue == name) found.push_back(child);
  }
  return found;
}

const CPLXMLNode* child_of(const CPLXMLNode* node, std::string_view name) {
  const std::vector<CPLXMLNode*> all = children_of(node, name);
  return all.empty() ? nullptr : all.front();
}

/// The value of the first item of SNAP's metadata whose name ends in `name`.
std::string metadata_value(const CPLXMLNode* group, const std::string& name, int depth = 0) {
  for (const CPLXMLNode* item : children_of(group, "MDATTR")) {
    if (value_at(item, "name").ends_with(name)) return value_at(item, "");
  }
  for (const CPLXMLNode* inner : children_of(depth < 4 ? group : nullptr, "MDElem")) {
    if (std::string found = metadata_value(inner, name, depth + 1); !found.empty()) return found;
  }
  return "";
}

/// The co-polar one first, whatever the order of the list.
std::string pair_of_channels(const CPLXMLNode* sources) {
  std::vector<std::string> names;
  for (int i = 1; i <= 4; ++i)
    names.push_back(metadata_value(sources, fmt::format("mds{}_tx_rx_polar", i)));
  std::erase_if(names, [](const std::string& name) { return name.size() < 2; });
  std::ranges::sort(names);
  const std::map<std::string, std::string> pairs{{"HH HV", "HH, HV"},   {"VH VV", "VV, VH"},
                                                 {"HH VV", "HH, VV"},   {"RH RV", "RH, RV"},
                                                 {"RCH RCV", "RH, RV"}, {"LCH LCV", "LH, LV"}};
  const auto pair = pairs.find(join(names, " "));
  return pair == pairs.end() ? "" : pair->second;
}

std::optional<Georeference> georeference_in(const CPLXMLNode* document) {
  const std::string crs =
      as_wkt(crs_of_text(value_at(document, "Coordinate_Reference_System.WKT")));
  const auto transform =
      parse_java_transform(value_at(document, "Geoposition.IMAGE_TO_MODEL_TRANSFORM"));
  if (crs.empty() || !transform) return std::nullopt;
  return Georeference{*transform, crs, units_of_crs(crs)};
}

const CPLXMLNode* document_in(const gdal::XmlTree& tree) {
  const CPLXMLNode* document = tree.get();
  while (document->psNext != nullptr && std::string_view(document->pszValue) != "Dimap_Document") {
    document = document->psNext;
  }
  return document;
}

std::vector<CPLXMLNode*> bands_in(const CPLXMLNode* document) {
  return children_of(child_of(document, "Image_Interpretation"), "Spectral_Band_Info");
}

Dimap::Band band_of(const CPLXMLNode* info) {
  Dimap::Band band{.name = value_at(info, "BAND_NAME"),
                   .attributes = {{"units", value_at(info, "PHYSICAL_UNIT")}}};
  if (value_at(info, "LOG10_SCALED") == "true") band.attributes["units"] = "log10";
  const std::optional<double> no_data = parse_real(value_at(info, "NO_DATA_VALUE"));
  if (no_data && value_at(info, "NO_DATA_VALUE_USED") == "true")
    band.attributes["_FillValue"] = *no_data;
  return band;
}

}  // namespace

Dimap read_dimap(const std::filesystem::path& path) {
  const gdal::XmlTree tree = gdal::parse_xml(read_text_file(path, 256 * kMiB, Fault::input), path);
  const CPLXMLNode* document = document_in(tree);
  std::map<std::string, std::string> headers;
  for (const CPLXMLNode* file : children_of(child_of(document, "Data_Access"), "Data_File")) {
    headers[value_at(file, "BAND_INDEX")] = value_at(file, "DATA_FILE_PATH.href");
  }
  Dimap dimap;
  for (const CPLXMLNode* info : bands_in(document)) {
    const auto header = headers.find(value_at(info, "BAND_INDEX"));
    if (header == headers.end()) continue;
    Dimap::Band& band = dimap.bands.emplace_back(band_of(info));
    if (header->second.empty()) {
      throw InputError("{} has no DATA_FILE_PATH for its band {}", path.string(), band.name);
    }
    band.header = path.parent_path() / header->second;
  }
  if (dimap.bands.empty()) {
    throw InputError("{} is no BEAM-DIMAP product of SNAP, or has no stored band", path.string());
  }
  dimap.georeference = georeference_in(document);
  dimap.channels = pair_of_channels(child_of(document, "Dataset_Sources"));
  return dimap;
}

std::optional<Dimap> dimap_in_tiff(const std::filesystem::path& path, Index band_count) {
  constexpr int kSnapTag = 65000;
  const std::string text = tiff_text_tag(path, kSnapTag);
  if (text.find("<Dimap_Document") == std::string::npos) return std::nullopt;
  const gdal::XmlTree tree = gdal::parse_xml(text, path);
  std::vector<CPLXMLNode*> bands = bands_in(document_in(tree));
  if (length_of(bands) != band_count) {
    std::erase_if(bands, [](const CPLXMLNode* info) {
      return value_at(info, "VIRTUAL_BAND") == "true" ||
             child_of(info, "Filter_Band_Info") != nullptr;
    });
  }
  if (length_of(bands) != band_count) return std::nullopt;
  Dimap dimap{.channels = pair_of_channels(child_of(document_in(tree), "Dataset_Sources"))};
  for (const CPLXMLNode* info : bands) dimap.bands.push_back(band_of(info));
  return dimap;
}

}  // namespace gpuproc
