#include "io/gdal/raster_set.hpp"

#include <fstream>
#include <set>

#include "core/text.hpp"
#include "io/gdal/dimap.hpp"
#include "io/gdal/library.hpp"
#include "io/gdal/raster_file.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code missing;
  return fs::is_regular_file(path, missing);
}

std::string extension_of(const fs::path& path) { return lower_case(path.extension().string()); }

std::string first_bytes(const fs::path& path) {
  std::string bytes(4, '\0');
  if (is_file(path)) std::ifstream(path, std::ios::binary).read(bytes.data(), 4);
  return bytes;
}

bool is_tiff(const std::string& first) {
  using namespace std::string_literals;
  return first == "II*\0"s || first == "MM\0*"s || first == "II+\0"s || first == "MM\0+"s;
}

const std::vector<std::string>& envi_extensions() {
  static const std::vector<std::string> all{"",     ".img", ".bin", ".dat",
                                            ".bsq", ".bil", ".bip", ".slc"};
  return all;
}

bool is_envi_image(const fs::path& path) {
  if (std::ranges::count(envi_extensions(), extension_of(path)) == 0 || !is_file(path))
    return false;
  return first_bytes(path) != "\x89HDF" &&
         std::ranges::any_of(gdal::sidecars_of(path),
                             [](const fs::path& file) { return extension_of(file) == ".hdr"; });
}

/// The image of a header; any other path as it is.
fs::path image_of(const fs::path& path) {
  if (extension_of(path) != ".hdr") return path;
  for (const std::string& extension : envi_extensions()) {
    fs::path image = fs::path(path).replace_extension().string() + extension;
    if (is_file(image)) return image;
  }
  return path;
}

bool is_image(const fs::path& path) { return is_tiff(first_bytes(path)) || is_envi_image(path); }

/// The .dim file, given that or its .data folder; empty for anything else.
fs::path dimap_of(const fs::path& path) {
  fs::path named = path.has_filename() ? path : path.parent_path();
  std::error_code missing;
  if (extension_of(named) == ".data" && fs::is_directory(named, missing))
    named.replace_extension(".dim");
  return extension_of(named) == ".dim" && is_file(named) ? named : fs::path();
}

std::vector<fs::path> images_in(const fs::path& path) {
  std::vector<fs::path> images;
  std::error_code missing;
  if (fs::is_directory(path, missing)) {
    for (const fs::path& file : fs::directory_iterator(path, missing)) {
      const bool tiff = extension_of(file) == ".tif" || extension_of(file) == ".tiff";
      const bool hidden = file.filename().string().starts_with('.');
      if (!hidden && (tiff || is_envi_image(file))) images.push_back(file);
    }
    std::ranges::sort(images);
  } else if (fs::exists(path, missing)) {
    images.push_back(image_of(path));
  } else {
    for (const std::string& name : split(path.string(), ',')) images.push_back(image_of(name));
  }
  return images;
}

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

  void add_file(const fs::path& image) {
    RasterFile file = open_raster_file(image, context_);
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
      band.name = said.name;
      for (const auto& [key, value] : said.attributes) band.attributes[key] = value;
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

  /// For the rulers of pictures.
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
    for (const fs::path& sidecar : gdal::sidecars_of(image)) visit(sidecar);
  }
}

ContainerPtr open_raster_set(const fs::path& path, const ContextPtr& context) {
  return std::make_shared<RasterSet>(path, context);
}

}  // namespace gpuproc
