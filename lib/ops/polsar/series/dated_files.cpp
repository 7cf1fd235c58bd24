#include "ops/polsar/series/dated_files.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/gdal/raster_names.hpp"
#include "ops/polsar/inputs/plane_names.hpp"

namespace gpuproc::polsar {
namespace {

namespace fs = std::filesystem;

Input& input_at(const fs::path& path, Inputs& inputs) {
  return inputs.keep({Place{path}, inputs.only().context()});
}

/// A folder that is no product of one date, as PolSARpro's and SNAP's are.
bool is_plain_folder(const Input& input) {
  return input.is_directory() && !input.format().is_directory && dimap_of(input.path()).empty();
}

/// What could be a scene or a channel, in the order of the names.
std::vector<fs::path> products_in(const fs::path& folder) {
  const std::set<std::string> extensions{".h5", ".hdf5", ".he5", ".nc", ".nc4", ".vrt", ".dim"};
  std::vector<fs::path> found = images_in(folder);
  const std::set<fs::path> images(found.begin(), found.end());
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const fs::path& path = entry.path();
    // ISCE describes an image both by a header and by a VRT.
    if (path.filename().string().starts_with('.') || images.contains(folder / path.stem()))
      continue;
    if (entry.is_directory(unreadable) ? dimap_of(path).empty()
                                       : extensions.contains(lower_case(path.extension().string())))
      found.push_back(path);
  }
  std::ranges::sort(found);
  return found;
}

std::optional<Date> date_in_name(const fs::path& path) {
  return date_in((path.has_filename() ? path : path.parent_path()).filename());
}

/// A folder that no format knows may hold one product, as ISCE's folder of a date does.
Input& unwrapped(Input& input, Inputs& inputs) {
  if (!input.is_directory() || &input.format() != &formats::kHdf5) return input;
  const std::vector<fs::path> inside = products_in(input.path());
  return inside.size() == 1 ? unwrapped(input_at(inside[0], inputs), inputs) : input;
}

/// Nothing for a file that cannot be read; if it is one of the dates, opening it says why.
std::optional<Date> date_in_metadata(Input& input) {
  try {
    return recorded_date(input.main());
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::vector<Acquisition> dated_products_in(const fs::path& folder, Inputs& inputs) {
  std::vector<Acquisition> found;
  std::set<Date> dates;
  const std::vector<fs::path> products = products_in(folder);
  // Where the names have no dates, only a lone folder is worth opening every file for.
  const bool by_metadata =
      inputs.all().size() == 1 && std::ranges::none_of(products, [](const fs::path& path) {
        return date_in_name(path).has_value();
      });
  for (const fs::path& path : products) {
    std::optional<Date> date = date_in_name(path);
    if (!date && !by_metadata) {
      log::debug("{} has no date in its name, and is no part of the series", path.string());
      continue;
    }
    Input& input = unwrapped(input_at(path, inputs), inputs);
    if (!date) date = date_in_metadata(input);
    if (!date) continue;
    found.push_back({&input, path, date});
    dates.insert(*date);
  }
  return dates.size() > 1 ? found : std::vector<Acquisition>();
}

/// The file's name, or else that of a folder above it, unless all the `paths` lie in that folder.
std::vector<std::optional<Date>> dates_in_names(const std::vector<fs::path>& paths) {
  std::map<fs::path, std::size_t> holds;
  for (const fs::path& path : paths) {
    for (fs::path up = path; up.has_relative_path(); up = up.parent_path())
      ++holds[up.parent_path()];
  }
  std::vector<std::optional<Date>> dates;
  for (fs::path path : paths) {
    std::optional<Date>& date = dates.emplace_back(date_in_name(path));
    for (path = path.parent_path(); !date && path.has_relative_path() && holds[path] < paths.size();
         path = path.parent_path()) {
      date = date_in_name(path);
    }
  }
  return dates;
}

/// The channel or matrix element that a raster is named after; empty for anything else.
std::string plane_of(const Acquisition& file) {
  const PlaneName meaning = parse_plane_name(file.input->path().stem());
  const bool is_plane =
      meaning.kind != PlaneName::Kind::unknown && meaning.kind != PlaneName::Kind::derived;
  return is_plane && is_image(file.input->path()) ? meaning.text() : "";
}

/// X_mask.tif and X.h5 are delivered with X_VV.tif, and mask_X.tif with VV_X.tif.
bool is_delivered_with(const Acquisition& other, const Acquisition& plane) {
  std::vector<std::string> product = words_of(plane.input->path().stem());
  std::erase_if(product, [](const std::string& word) {
    return parse_plane_name(word).kind != PlaneName::Kind::unknown;
  });
  std::vector<std::string> words = words_of(other.input->path().stem());
  std::ranges::sort(product);
  std::ranges::sort(words);
  return std::ranges::includes(words, product);
}

/// Makes one scene of the `files` of one date. Those that repeat it stay scenes of their own.
std::vector<Acquisition> joined(const std::vector<Acquisition>& files, Inputs& inputs) {
  const auto first =
      std::ranges::find_if(files, [](const auto& f) { return !plane_of(f).empty(); });
  if (files.size() == 1 || first == files.end()) return files;
  std::vector<Acquisition> scenes{*first};
  std::set<std::string> planes;
  std::vector<std::string> paths;
  for (const Acquisition& file : files) {
    const std::string plane = plane_of(file);
    if (!plane.empty() && planes.insert(plane).second) {
      paths.push_back(file.input->path());
    } else if (!plane.empty() || !is_delivered_with(file, *first)) {
      scenes.push_back(file);
    }
  }
  if (paths.size() > 1) scenes[0].input = &input_at(join(paths, ","), inputs);
  return scenes;
}

std::vector<Acquisition> with_channels_joined(const std::vector<Acquisition>& files,
                                              Inputs& inputs) {
  std::vector<std::vector<Acquisition>> groups;
  std::map<std::pair<Date, std::string>, std::size_t> places;
  for (const Acquisition& file : files) {
    const std::size_t place =
        file.date ? places.insert({{*file.date, file.track}, groups.size()}).first->second
                  : groups.size();
    if (place == groups.size()) groups.emplace_back();
    groups[place].push_back(file);
  }
  std::vector<Acquisition> scenes;
  for (const std::vector<Acquisition>& group : groups) {
    for (Acquisition& scene : joined(group, inputs)) scenes.push_back(std::move(scene));
  }
  return scenes;
}

}  // namespace

std::vector<Acquisition> dates_in_files(Inputs& inputs) {
  std::vector<fs::path> paths;
  for (const Input& input : inputs.all()) {
    const bool is_list = &input.format() == &formats::kRasters && !input.is_directory();
    paths.push_back(is_list ? images_in(input.path()).front() : input.path());
  }
  const std::vector<std::optional<Date>> named = dates_in_names(paths);
  std::vector<Acquisition> files;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    Input& given = inputs.all()[i];
    std::vector<Acquisition> inside;
    if (is_plain_folder(given)) inside = dated_products_in(given.path(), inputs);
    files.insert(files.end(), inside.begin(), inside.end());
    if (!inside.empty()) continue;
    Input& input = unwrapped(given, inputs);
    files.push_back({&input, given.path(), named[i] ? named[i] : date_in_metadata(input)});
  }
  for (Acquisition& file : files) file.track = track_in(file.name);
  return with_channels_joined(files, inputs);
}

}  // namespace gpuproc::polsar
