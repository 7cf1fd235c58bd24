#include "io/polsarpro/directory.hpp"

#include <fcntl.h>

#include <sstream>
#include <utility>

#include "core/text.hpp"
#include "io/gdal/coordinate_systems.hpp"
#include "io/read/raw_source.hpp"
#include "io/read/read_context.hpp"
#include "io/text_file.hpp"

namespace gpuproc {
namespace fs = std::filesystem;
namespace {

/// The scattering planes s11 to s22 are complex.
ElementType usual_type_of(const std::string& plane) {
  return plane.size() == 3 && plane.front() == 's' ? ElementType::complex64 : ElementType::float32;
}

}  // namespace

std::string dual_polar_type(const std::string& channels) {
  if (channels.empty()) return "dual";  // SNAP's word, which names no channels.
  if (channels == "HH, VV") return "pp3";
  return channels.starts_with("VV") ? "pp2" : "pp1";  // PolSARpro calls compact modes pp1 too.
}

PolsarproDirectory::PolsarproDirectory(fs::path directory, ContextPtr context)
    : path_(std::move(directory)), context_(std::move(context)) {
  read_config();
  for (const std::string& plane : planes()) {
    DatasetInfo& entry = entries_.emplace_back(DatasetInfo{"/" + plane, shape_, "unreadable"});
    try {
      entry.encoding = header(plane).encoding(native_encoding(usual_type_of(plane)));
      entry.type = to_string(*entry.encoding);
    } catch (const Error& error) {
      entry.problem = error.what();  // The job may not need this plane.
    }
  }
}

void PolsarproDirectory::read_config() {
  const fs::path path = path_ / "config.txt";
  context_->files.add(path);
  std::istringstream words(lower_case(read_text_file(path, kMiB, Fault::input)));
  for (std::string key, word; words >> word; key = word) {
    if (key != "nrow" && key != "ncol" && key != "polarcase" && key != "polartype") continue;
    if (const std::string& value = config_.emplace(key, word).first->second; value != word) {
      throw InputError("{}: {} is both {} and {}", path.string(), key, value, word);
    }
  }
  for (const char* key : {"Nrow", "Ncol"}) {
    shape_.push_back(parse_integer(setting(key)).value_or(0));
    if (shape_.back() < 1) {
      throw InputError("{}: {} must be followed by a line with a number, 1 or more", path.string(),
                       key);
    }
  }
}

std::string PolsarproDirectory::setting(const std::string& key) const {
  const auto found = config_.find(lower_case(key));
  return found == config_.end() ? "" : found->second;
}

std::string PolsarproDirectory::polar_type() const {
  return setting("PolarType").empty() ? "full" : setting("PolarType");
}

std::vector<std::string> PolsarproDirectory::planes() const {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_, unreadable)) {
    if (entry.path().extension() == ".bin") names.push_back(entry.path().stem().string());
  }
  std::sort(names.begin(), names.end());
  return names;
}

bool PolsarproDirectory::has(const std::string& plane) const {
  std::error_code missing;
  return fs::is_regular_file(path_ / (plane + ".bin"), missing);
}

SourcePtr PolsarproDirectory::open_plane(const std::string& plane, ElementType type) const {
  const fs::path path = path_ / (plane + ".bin");
  if (!has(plane)) throw InputError("{} is missing", path.string());
  context_->files.add(path);
  auto file = std::make_shared<const PosixFile>(path, O_RDONLY, Fault::input, path.string());
  const EnviHeader envi = header(plane);
  context_->files.add(envi.path());
  if (const Shape shape = envi.shape(shape_); shape != shape_) {
    throw InputError(
        "{} gives the shape {} in lines and samples, but config.txt {} in Nrow and Ncol",
        envi.path().string(), to_string(shape), to_string(shape_));
  }
  const Encoding encoding = envi.encoding(native_encoding(type));
  const Index expected = envi.offset() + capped_product(element_count(shape_), encoding.stride);
  if (file->size() != expected) {
    throw InputError(
        "{} has {} bytes, but config.txt gives the shape {}, which as {}{} is {} bytes",
        path.string(), file->size(), to_string(shape_), to_string(encoding),
        envi.offset() > 0 ? " with its header offset" : "", expected);
  }
  return unpacked(
      raw_source({path.string(), shape_, encoding}, std::move(file), envi.offset(), context_->pool),
      envi.packing(encoding));
}

std::optional<ValidityMask> PolsarproDirectory::mask() const {
  if (!has(kPolsarproMask)) return std::nullopt;
  const SourcePtr flags = open_plane(kPolsarproMask, ElementType::float32);
  if (flags->encoding().is_complex()) throw InputError("{} must be real", flags->name());
  return ValidityMask{flags};
}

SourcePtr PolsarproDirectory::open(const std::string& dataset, ReadOptions /*options*/) const {
  const std::string name = dataset.substr(1);
  const SourcePtr plane = open_plane(name, usual_type_of(name));
  const std::optional<ValidityMask> valid = name == kPolsarproMask ? std::nullopt : mask();
  return valid ? masked(plane, *valid) : plane;
}

Attributes PolsarproDirectory::attributes(const std::string& object) const {
  if (object == "/") return polar_type() == "full" ? Attributes() : Attributes{{"matrix", "C2"}};
  const auto scale = text_in(header(object.substr(1)).fields(), "power_scale");
  return scale ? Attributes{{"power_scale", *scale}} : Attributes();
}

std::optional<Georeference> PolsarproDirectory::georeference(
    const std::vector<std::string>& planes) const {
  std::optional<Georeference> first;
  std::string first_plane;
  std::string last_fields;
  for (const std::string& plane : planes) {
    const Attributes fields = header(plane).fields();
    const std::string map_info = text_in(fields, "map_info").value_or("");
    const std::string said = map_info + text_in(fields, "coordinate_system_string").value_or("");
    if (map_info.empty() || std::exchange(last_fields, said) == said) continue;
    const fs::path image = path_ / (plane + ".bin");
    const std::optional<Georeference> own = envi_georeference(image);
    if (first_plane.empty()) {
      first = own;
      first_plane = image;
    }
    require_same_grid(first_plane, first, image, own, {shape_[0], shape_[1]});
  }
  return first;
}

EnviHeader PolsarproDirectory::header(const std::string& plane) const {
  return EnviHeader(path_ / (plane + ".bin"));
}

}  // namespace gpuproc
