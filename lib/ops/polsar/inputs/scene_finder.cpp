#include "ops/polsar/inputs/scene_finder.hpp"

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/nisar/swaths.hpp"
#include "io/polsarpro/directory.hpp"
#include "ops/polsar/inputs/channel_choice.hpp"

namespace gpuproc::polsar {
namespace {

using HasArray = std::function<bool(const std::string&)>;

const DatasetInfo* entry_at(const Container& file, const std::string& path) {
  for (const DatasetInfo& entry : file.entries()) {
    if (entry.path == path) return &entry;
  }
  return nullptr;
}

Polarisation find_channel(Input& input, const std::string& name, const std::string& location) {
  const SourcePtr source = input.find(
      {name, "--" + lower_case(name), location, {.complex_pairs = true, .partly = true}});
  return {.name = name, .source = source, .location = source ? input.location_of(source) : ""};
}

std::string location_of(const SceneChoice& choice, const std::string& channel) {
  const auto named = choice.locations.find(channel);
  return named == choice.locations.end() ? "" : named->second;
}

/// The largest matrix of which any plane of the last column is there, so that a missing plane is
/// reported rather than taken for a smaller matrix.
std::optional<MatrixKind> kind_of_planes(const HasArray& has) {
  if (has("T11") && !has("T44")) return MatrixKind::t3;
  if (!has("C11")) return std::nullopt;
  const auto has_column = [&has](char column) {
    for (char row = '1'; row <= column; ++row) {
      const std::string name{'C', row, column};
      if (has(name) || has(name + "_real")) return true;
    }
    return false;
  };
  if (has_column('4')) return MatrixKind::c4;
  return has_column('3') ? MatrixKind::c3 : MatrixKind::c2;
}

void take_history(StoredMatrices& matrices, const Attributes& recorded) {
  const std::optional<double> as_text = parse_real(text_in(recorded, "looks").value_or(""));
  const double looks = as_text ? *as_text : number_in(recorded, "looks").value_or(1);
  matrices.looks = looks >= 1 && looks < 1e15 ? static_cast<Index>(looks) : 1;
  matrices.filter = text_in(recorded, "filter").value_or("");
  matrices.channels = text_in(recorded, "channels").value_or(matrices.channels);
}

std::optional<StoredMatrices> matrices_in_file(Input& input) {
  const Container& file = input.main();
  std::optional<StoredMatrices> matrices;
  if (const auto kind =
          kind_of_planes([&](const std::string& name) { return entry_at(file, "/" + name); })) {
    matrices = {*kind, MatrixFormat::planes};
  }
  for (const MatrixKind kind : {MatrixKind::c2, MatrixKind::c4, MatrixKind::c3, MatrixKind::t3}) {
    const DatasetInfo* full = entry_at(file, "/" + to_string(kind).substr(0, 1));
    if (full != nullptr && full->shape.size() == 4 && full->shape[3] == order_of(kind)) {
      matrices = {kind, MatrixFormat::full};
    }
  }
  if (!matrices) return matrices;
  for (const MatrixArray& array : matrix_arrays(matrices->kind, matrices->format)) {
    if (entry_at(file, "/" + array.name) == nullptr) {
      throw InputError("{} holds planes of {}, but no /{}", file.path().string(),
                       to_string(matrices->kind), array.name);
    }
    matrices->arrays.push_back(input.require({array.name, "", "/" + array.name, {.partly = true}}));
  }
  take_history(*matrices, file.attributes("/"));
  return matrices;
}

/// Nothing unless `path` is a real vector of that `size`.
SceneAxis axis_at(Input& input, const std::string& path, Index size) {
  const DatasetInfo* entry = entry_at(input.main(), path);
  if (entry == nullptr || !entry->encoding || entry->encoding->is_complex()) return {};
  if (entry->shape != Shape{size}) {
    log::warning("{}:{} has the shape {}, not ({},), so pixels are numbered instead",
                 input.path().string(), path, gpuproc::to_string(entry->shape), size);
    return {};
  }
  const Attributes attributes = input.main().attributes(path);
  const std::string label = text_in(attributes, "NAME").value_or("");
  if (label.starts_with("This is a netCDF dimension")) return {};  // It has no coordinates.
  SceneAxis axis{input.require({path, "", path}),
                 {{"long_name", path.substr(path.rfind('/') + 1)}}};
  for (const char* key : {"units", "long_name"}) {
    if (const auto text = text_in(attributes, key)) axis.attributes[key] = *text;
  }
  return axis;
}

Scene plain_scene(Input& input, const SceneChoice& choice) {
  const auto find = [&](const std::string& name) {
    return find_channel(input, name, location_of(choice, name));
  };
  Scene scene{choose_channels(find, choice, input.path().string())};
  if (scene.channels.empty()) scene.matrices = matrices_in_file(input);
  if (scene.channels.empty() && !scene.matrices) {
    throw InputError(
        "{} has no channels (HH, HV, VH, VV; RH, RV; LH, LV) and no matrices; name channels with "
        "--hh, --hv, --vh and --vv. It holds {}",
        input.path().string(), list_datasets(input.main()));
  }
  scene.rows = axis_at(input, "/row", scene.shape().rows);
  scene.columns = axis_at(input, "/column", scene.shape().columns);
  return scene;
}

const NisarSwath& choose_swath(const std::vector<NisarSwath>& swaths, const SceneChoice& choice,
                               const std::string& place) {
  const NisarSwath* chosen = nullptr;
  std::vector<std::string> present;
  for (const NisarSwath& swath : swaths) {
    present.push_back(fmt::format("band {} frequency {}", swath.band, swath.frequency));
    if (choice.band.value_or(swath.band) != swath.band ||
        choice.frequency.value_or(swath.frequency) != swath.frequency) {
      continue;
    }
    // Channels that no flag names come from beside those that one does.
    for (const auto& [channel, location] : choice.locations) {
      if (location.starts_with(swath.group + "/")) return swath;
    }
    if (chosen == nullptr) chosen = &swath;
  }
  if (chosen != nullptr) return *chosen;
  throw UsageError("{} has nothing for that --nisar-band and --nisar-frequency; it has {}", place,
                   join(present, ", "));
}

Scene nisar_scene(Input& input, const NisarSwath& swath, const SceneChoice& choice) {
  const auto find = [&](const std::string& name) -> Polarisation {
    const std::string location = location_of(choice, name);
    for (const auto& [channel, path] : swath.channels) {
      if (lower_case(channel) == lower_case(location.empty() ? name : location)) {
        return find_channel(input, name, path);
      }
    }
    return location.empty() ? Polarisation() : find_channel(input, name, location);
  };
  Scene scene{choose_channels(find, choice, input.path().string() + ":" + swath.group)};
  const Extent shape = scene.shape();
  scene.rows = axis_at(input, swath.azimuth_time, shape.rows);
  scene.columns = axis_at(input, swath.slant_range, shape.columns);
  if (scene.columns.values) scene.columns.attributes.emplace("units", "meters");
  if (choice.keep_all_samples) return scene;
  for (const std::string& path : swath.valid_ranges) {
    const SourcePtr ranges = scene.valid_ranges.emplace_back(input.require({path, "", path}));
    if (ranges->shape() != Shape{shape.rows, 2} || ranges->encoding().is_complex()) {
      throw InputError("{} is {} of shape {}, but must be ({}, 2); --keep-all-samples ignores it",
                       ranges->name(), gpuproc::to_string(ranges->encoding()),
                       gpuproc::to_string(ranges->shape()), shape.rows);
    }
  }
  return scene;
}

Scene polsarpro_scene(Input& input, const SceneChoice& choice) {
  if (&input.format() != &formats::kPolsarpro) {
    throw InputError("{} is a directory without the config.txt that a PolSARpro directory has",
                     input.path().string());
  }
  const auto& directory = dynamic_cast<const PolsarproDirectory&>(input.main());
  const std::map<std::string, std::string> planes{
      {"hh", "s11"}, {"hv", "s12"}, {"vh", "s21"}, {"vv", "s22"}};
  const auto find = [&](const std::string& name) -> Polarisation {
    const std::string location = location_of(choice, name);
    if (location.find(":/") != std::string::npos) return find_channel(input, name, location);
    const auto known = planes.find(lower_case(location.empty() ? name : location));
    const std::string plane =
        known != planes.end() ? known->second : std::filesystem::path(location).stem().string();
    if (location.empty() && !directory.has(plane)) return {};
    return {.name = name,
            .source = directory.open_plane(plane, ElementType::complex64),
            .location = plane};
  };
  Scene scene{choose_channels(find, choice, input.path().string())};
  if (!scene.channels.empty()) return scene;

  const auto kind = kind_of_planes([&](const std::string& name) { return directory.has(name); });
  if (!kind) {
    throw InputError("{} is no S2, C2, C3, T3 or C4 directory; its planes are: {}",
                     input.path().string(), join(directory.planes(), ", "));
  }
  StoredMatrices& matrices = scene.matrices.emplace();
  matrices = {*kind, MatrixFormat::real_planes};
  const std::vector<MatrixArray> arrays = matrix_arrays(matrices.kind, matrices.format);
  for (const MatrixArray& array : arrays) {
    matrices.arrays.push_back(directory.open_plane(array.name, array.type));
  }
  if (directory.polar_type() == "pp1") matrices.channels = "HH, HV";
  if (directory.polar_type() == "pp2") matrices.channels = "VV, VH";
  if (directory.polar_type() == "pp3") matrices.channels = "HH, VV";
  take_history(matrices, directory.header(arrays.front().name));
  return scene;
}

}  // namespace

Scene find_scene(Input& input, const SceneChoice& choice) {
  const bool folder = input.is_directory();
  const auto swaths = folder ? std::vector<NisarSwath>() : nisar_swaths(input.main());
  if (!swaths.empty()) {
    return nisar_scene(input, choose_swath(swaths, choice, input.path().string()), choice);
  }
  if (choice.band || choice.frequency) {
    throw UsageError("{} is no NISAR product, so --nisar-band and --nisar-frequency do not apply",
                     input.path().string());
  }
  return folder ? polsarpro_scene(input, choice) : plain_scene(input, choice);
}

}  // namespace gpuproc::polsar
