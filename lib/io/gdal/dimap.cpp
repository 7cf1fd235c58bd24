#include "io/gdal/dimap.hpp"

#include "core/text.hpp"
#include "io/gdal/coordinate_systems.hpp"
#include "io/gdal/library.hpp"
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

/// The first of SNAP's metadata whose name ends so.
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
  std::string crs = value_at(document, "Coordinate_Reference_System.WKT");
  // SNAP's own spelling, which GDAL would take for another datum.
  if (crs.starts_with("GEOGCS[\"WGS84(DD)\"")) crs = as_wkt("EPSG:4326");
  const auto java = parse_transform(value_at(document, "Geoposition.IMAGE_TO_MODEL_TRANSFORM"));
  if (crs.empty() || !java) return std::nullopt;
  const auto [x_by_column, y_by_column, x_by_row, y_by_row, x, y] = *java;
  return Georeference{{x, x_by_column, x_by_row, y, y_by_column, y_by_row}, crs, units_of_crs(crs)};
}

}  // namespace

Dimap read_dimap(const std::filesystem::path& path) {
  const std::string text = read_text_file(path, 256 * kMiB, Fault::input);
  const gdal::Calls calls;
  const std::unique_ptr<CPLXMLNode, void (*)(CPLXMLNode*)> tree(
      gdal::CPLParseXMLString(text.c_str()),
      [](CPLXMLNode* root) { gdal::CPLDestroyXMLNode(root); });
  calls.require(tree != nullptr, Fault::input, "cannot read " + path.string());
  const CPLXMLNode* document = tree.get();
  while (document->psNext != nullptr && std::string_view(document->pszValue) != "Dimap_Document") {
    document = document->psNext;
  }
  std::map<std::string, std::string> headers;
  for (const CPLXMLNode* file : children_of(child_of(document, "Data_Access"), "Data_File")) {
    headers[value_at(file, "BAND_INDEX")] = value_at(file, "DATA_FILE_PATH.href");
  }
  Dimap dimap;
  for (const CPLXMLNode* info :
       children_of(child_of(document, "Image_Interpretation"), "Spectral_Band_Info")) {
    const auto header = headers.find(value_at(info, "BAND_INDEX"));
    if (header == headers.end()) continue;
    Dimap::Band band{value_at(info, "BAND_NAME"),
                     path.parent_path() / header->second,
                     {{"units", value_at(info, "PHYSICAL_UNIT")}}};
    if (value_at(info, "LOG10_SCALED") == "true") band.attributes["units"] = "log10";
    const std::optional<double> no_data = parse_real(value_at(info, "NO_DATA_VALUE"));
    if (no_data && value_at(info, "NO_DATA_VALUE_USED") == "true")
      band.attributes["_FillValue"] = *no_data;
    dimap.bands.push_back(std::move(band));
  }
  if (dimap.bands.empty()) {
    throw InputError("{} is no BEAM-DIMAP product of SNAP, or has no stored band", path.string());
  }
  dimap.georeference = georeference_in(document);
  dimap.channels = pair_of_channels(child_of(document, "Dataset_Sources"));
  return dimap;
}

}  // namespace gpuproc
