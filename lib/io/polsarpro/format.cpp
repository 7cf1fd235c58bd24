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

Json::Object describe(Input& input) {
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
    .describe = describe,
    .create = create_polsarpro};

}  // namespace gpuproc
