#include "core/text_file.hpp"
#include "io/input.hpp"
#include "io/polsarpro/directory.hpp"
#include "io/polsarpro/writer.hpp"

namespace gpuproc {
namespace {

namespace fs = std::filesystem;

bool has_config(const Place& place) {
  std::error_code missing;
  return fs::is_regular_file(place.path / "config.txt", missing);
}

void for_each_file(const fs::path& directory, const FileVisitor& visit) {
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, unreadable)) {
    const fs::path name = entry.path().filename();
    if (entry.is_regular_file(unreadable) &&
        (name == "config.txt" || name.extension() == ".bin" || name.extension() == ".hdr")) {
      visit(entry.path());
    }
  }
}

bool is_our_header(const fs::path& header) {
  std::error_code missing;
  return fs::is_regular_file(header, missing) &&
         value_after(header, "description =") == "{Written by gpuproc}";
}

/// The header of any one plane; empty if gpuproc wrote none of them.
fs::path our_header_in(const fs::path& directory) {
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, unreadable)) {
    if (entry.path().extension() == ".hdr" && is_our_header(entry.path())) return entry.path();
  }
  return {};
}

/// The statistics and overviews that GDAL and ENVI leave beside a plane go with it.
bool is_ours(const fs::path& file) {
  std::error_code missing;
  if (!fs::is_regular_file(file, missing)) return false;
  if (file.filename() == "config.txt") return !our_header_in(file.parent_path()).empty();
  const std::string name = file.string();
  for (const std::string_view end : {".bin", ".bin.hdr", ".bin.aux.xml", ".bin.ovr", ".bin.sta"}) {
    if (name.ends_with(end))
      return is_our_header(name.substr(0, name.size() - end.size()) + ".bin.hdr");
  }
  return false;
}

Attributes origin_of_folder(Input& output) {
  const fs::path header = our_header_in(output.path());
  if (header.empty()) throw InputError("gpuproc wrote none of its planes");
  Attributes recorded;
  if (const std::string options = value_after(header, "options ="); !options.empty()) {
    recorded["options"] = options;
  }
  const std::string text = value_after(header, "job =");
  const Json job = Json::parse(text.empty() ? "{}" : text);
  if (const auto* members = std::get_if<Json::Object>(&job.value())) {
    for (const auto& [name, value] : *members) {
      if (const auto* fact = std::get_if<std::string>(&value.value())) recorded[name] = *fact;
    }
  }
  return recorded;
}

Json::Object describe_folder(Input& input) {
  const auto& directory = dynamic_cast<const PolsarproDirectory&>(input.main());
  return {{"polsarpro", Json::Object{{"shape", Json::array_of(directory.shape())},
                                     {"polar_type", directory.polar_type()},
                                     {"planes", Json::array_of(directory.planes())}}}};
}

}  // namespace

const Format formats::kPolsarpro{
    .name = "PolSARpro",
    .is_directory = true,
    .recognises = has_config,
    .for_each_file = for_each_file,
    .open = [](const Place& place, const ContextPtr& context) -> ContainerPtr {
      return std::make_shared<PolsarproDirectory>(place.path, context);
    },
    .describe = describe_folder,
    .create = create_polsarpro,
    .is_ours = is_ours,
    .origin = origin_of_folder};

}  // namespace gpuproc
