#include "io/locations.hpp"

#include "core/text.hpp"
#include "io/read/slice.hpp"

namespace gpuproc {

SourcePtr require_array(Input& input, const std::string& role, std::string& location,
                        ReadOptions options) {
  SourcePtr source = input.require({role, "--" + role, location, options});
  location = input.location_of(source);
  return source;
}

bool names_a_file(const std::string& location) {
  return location.find(":/") != std::string::npos ||
         is_sample_file(location.substr(0, slice_start(location)));
}

std::vector<std::string> dimension_names(const Input& input, const std::string& location) {
  const auto& [file, dataset] = input.opened().back();
  const std::size_t bracket = slice_start(location);
  std::vector<std::string> slice;
  if (bracket != std::string::npos && !dataset.ends_with(']')) {
    slice = split(location.substr(bracket), ',');
  }
  std::vector<std::string> names;
  const std::vector<std::string> paths = file->axes_of(dataset);
  for (std::size_t axis = 0; axis < paths.size(); ++axis) {
    if (axis < slice.size() && slice[axis].find(':') == std::string::npos) continue;
    names.push_back(lower_case(paths[axis].substr(paths[axis].rfind('/') + 1)));
  }
  return names;
}

const SampleLayout* sample_layout(Input& input) {
  const auto* file =
      input.is_directory() ? nullptr : dynamic_cast<const SampleFile*>(&input.main());
  return file != nullptr ? &file->layout() : nullptr;
}

}  // namespace gpuproc
