#include "io/gdal/cog_writer.hpp"
#include "io/gdal/raster_set.hpp"
#include "io/input.hpp"
#include "io/map/georeference.hpp"

namespace gpuproc {
namespace {

Json::Object describe_raster(Input& input) {
  for (const DatasetInfo& entry : input.main().entries()) {
    if (const auto place = Georeference::in(input.main().attributes(entry.path))) {
      Json::Object facts;
      append(facts, place->attributes());
      return {{"georeference", facts}};
    }
  }
  return {};
}

Attributes origin_of_raster(Input& output) {
  Attributes root = output.main().attributes("/");
  if (!root.contains("gpuproc_version")) throw InputError("gpuproc did not write it");
  return root;
}

}  // namespace

const Format formats::kRasters{
    .name = "raster",
    .recognises = [](const Place& place) { return is_raster_set(place.path); },
    .for_each_file = for_each_raster_file,
    .open = [](const Place& place,
               const ContextPtr& context) { return open_raster_set(place.path, context); },
    .describe = describe_raster};

const Format formats::kGeoTiff{.name = "GeoTIFF",
                               .suffix = ".tif",
                               .compresses = true,
                               .create = create_cog,
                               .origin = origin_of_raster};

}  // namespace gpuproc
