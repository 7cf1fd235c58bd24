#include "io/gdal/raster_set.hpp"

#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/gdal/dimap.hpp"
#include "io/gdal/raster_file.hpp"
#include "io/gdal/raster_names.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc {
namespace {

namespace fs = std::filesystem;

class RasterSet final : public Container {
 public:
  RasterSet(fs::path path, ContextPtr context)
      : path_(std::move(path)), context_(std::move(context)) {
    if (const fs::path dimap = dimap_of(path_); !dimap.empty()) {
      add_dimap(dimap);
    } else {
      for (const fs::path& image : images_in(path_)) add_file(image);
    }
    name_bands();
    add_axes();
    std::ranges::sort(entries_, {}, &DatasetInfo::path);
  }

  [[nodiscard]] const fs::path& path() const override { return path_; }
  [[nodiscard]] const std::vector<DatasetInfo>& entries() const override { return entries_; }

  [[nodiscard]] SourcePtr open(const std::string& dataset, ReadOptions /*options*/) const override {
    const auto found = named_.find(dataset);
    if (found == named_.end()) throw InputError("{} has no band {}", path_.string(), dataset);
    const auto& [file, band] = found->second;
    const std::string name =
        file.string() + (band.attributes.contains("file") ? "" : ":" + dataset);
    const std::scoped_lock lock(mutex_);
    return band.open(name, number_in(band.attributes, "_FillValue"));
  }

  [[nodiscard]] Attributes attributes(const std::string& object) const override {
    const auto found = named_.find(object);
    if (found != named_.end()) return found->second.band.attributes;
    return object == "/" ? root_ : Attributes();
  }

  void verify_unchanged() const override { context_->files.verify_unchanged(); }

 private:
  struct Member {
    fs::path file;
    RasterBand band;
  };

  static void describe(RasterBand& band, const Dimap::Band& said) {
    band.name = said.name;
    for (const auto& [key, value] : said.attributes) band.attributes[key] = value;
  }

  void add_file(const fs::path& image) {
    RasterFile file = open_raster_file(image, context_);
    if (const std::optional<Dimap> snap = dimap_in_tiff(image, length_of(file.bands))) {
      for (std::size_t i = 0; i < file.bands.size(); ++i) describe(file.bands[i], snap->bands[i]);
      if (!snap->channels.empty()) file.metadata["polarisations"] = snap->channels;
    }
    if (members_.empty()) root_ = file.metadata;
    for (RasterBand& band : file.bands) {
      band.attributes["place"] = length_of(members_);
      if (file.bands.size() == 1) band.attributes["file"] = image.filename().string();
      members_.push_back({image, std::move(band)});
    }
  }

  void add_dimap(const fs::path& path) {
    context_->files.add(path);
    const Dimap dimap = read_dimap(path);
    for (const Dimap::Band& said : dimap.bands) {
      add_file(image_of(said.header));
      RasterBand& band = members_.back().band;
      describe(band, said);
      for (const auto& [key, value] :
           dimap.georeference ? dimap.georeference->attributes() : Attributes()) {
        band.attributes[key] = value;
      }
    }
    root_.clear();
    if (!dimap.channels.empty()) root_["polarisations"] = dimap.channels;
  }

  void name_bands() {
    std::multiset<std::string> descriptions;
    for (const Member& member : members_) descriptions.insert(member.band.name);
    std::map<fs::path, Index> bands_seen;
    for (const auto& [file, band] : members_) {
      const Index number = ++bands_seen[file];
      std::string name = band.name;
      if (name.empty() || name == fmt::format("Band {}", number) || descriptions.count(name) > 1) {
        name = file.stem().string() +
               (band.attributes.contains("file") ? "" : fmt::format("_{}", number));
      }
      std::ranges::replace(name, '/', '_');
      while (named_.contains("/" + name)) name += "_";
      add("/" + name, {file, band}, false);
    }
  }

  /// Adds the axes from which pictures take their rulers.
  void add_axes() {
    const RasterBand& first = members_.at(0).band;
    const std::optional<Georeference> place = Georeference::in(first.attributes);
    if (!place || !place->is_upright()) return;
    for (const Axis& axis :
         {place->axis("row", first.shape[0]), place->axis("column", first.shape[1])}) {
      const auto open = [axis](const std::string& name, std::optional<double> /*no_data*/) {
        std::vector<double> centres(axis.size);
        for (Index i = 0; i < axis.size; ++i) centres[i] = axis.value(i);
        return memory_source(name, {axis.size}, std::move(centres));
      };
      add("/" + axis.name,
          {path_, {"", {axis.size}, native_encoding(ElementType::float64), axis.attributes, open}},
          true);
    }
  }

  void add(const std::string& path, const Member& member, bool is_axis) {
    if (!named_.emplace(path, member).second) return;
    entries_.push_back({.path = path,
                        .shape = member.band.shape,
                        .type = to_string(member.band.encoding),
                        .encoding = member.band.encoding,
                        .is_axis = is_axis});
  }

  fs::path path_;
  ContextPtr context_;
  Attributes root_;
  std::vector<Member> members_;
  std::map<std::string, Member> named_;
  std::vector<DatasetInfo> entries_;
  mutable std::mutex mutex_;
};

}  // namespace

bool is_raster_set(const fs::path& path) {
  if (!dimap_of(path).empty()) return true;
  const std::vector<fs::path> images = images_in(path);
  return std::ranges::any_of(images, is_image);
}

void for_each_raster_file(const fs::path& path, const FileVisitor& visit) {
  const fs::path dimap = dimap_of(path);
  if (!dimap.empty()) visit(dimap);
  for (const fs::path& image :
       images_in(dimap.empty() ? path : fs::path(dimap).replace_extension(".data"))) {
    visit(image);
    for (const fs::path& sidecar : sidecars_of(image)) visit(sidecar);
  }
}

ContainerPtr open_raster_set(const fs::path& path, const ContextPtr& context) {
  return std::make_shared<RasterSet>(path, context);
}

}  // namespace gpuproc
