#include "ops/polsar/inputs/polsarpro_scene.hpp"

#include "core/text.hpp"
#include "io/polsarpro/directory.hpp"
#include "ops/polsar/inputs/channel_choice.hpp"
#include "ops/polsar/inputs/scene_parts.hpp"

namespace gpuproc::polsar {
namespace {

/// Maps a channel such as "HH" to its plane.
using ChannelPlanes = std::map<std::string, std::string>;

std::string scattering_planes(const PolsarproDirectory& directory) {
  std::vector<std::string> names{"s11", "s12", "s21", "s22"};
  std::erase_if(names, [&](const std::string& name) { return !directory.has(name); });
  return join(names, ", ");
}

/// None if the scattering planes and config.txt do not tell.
ChannelPlanes channel_planes(const PolsarproDirectory& directory) {
  const std::string type = directory.setting("PolarType");
  const std::string planes = scattering_planes(directory);
  // PolSARpro's own pairs, then those of programs that keep the names of a full matrix.
  const std::map<std::string, ChannelPlanes> pairs{
      {"pp1: s11, s21", {{"HH", "s11"}, {"HV", "s21"}}},
      {"pp2: s12, s22", {{"VV", "s12"}, {"VH", "s22"}}},
      {"pp3: s11, s22", {{"HH", "s11"}, {"VV", "s22"}}},
      {"pp1: s11, s12", {{"HH", "s11"}, {"HV", "s12"}}},
      {"pp2: s21, s22", {{"VV", "s22"}, {"VH", "s21"}}}};
  if (const auto pair = pairs.find(type + ": " + planes); pair != pairs.end()) return pair->second;
  if (type != "full" && (!type.empty() || planes == "s12, s22")) return {};
  return {{"HH", "s11"}, {"HV", "s12"}, {"VH", "s21"}, {"VV", "s22"}};
}

std::vector<Polarisation> find_channels(Input& input, const PolsarproDirectory& directory,
                                        const SceneChoice& choice) {
  const ChannelPlanes planes = channel_planes(directory);
  const auto find = [&](const std::string& name) -> Polarisation {
    const std::string location = location_of(choice, name);
    if (location.find(":/") != std::string::npos) return find_channel(input, name, location);
    const auto known = planes.find(upper_case(location.empty() ? name : location));
    const std::string plane =
        known != planes.end() ? known->second : std::filesystem::path(location).stem().string();
    if (location.empty() && !directory.has(plane)) return {};
    return {.name = name,
            .source = directory.open_plane(plane, ElementType::complex64),
            .location = plane};
  };
  return choose_channels(find, choice, input.path().string());
}

MatrixKind kind_in(const PolsarproDirectory& directory) {
  if (const std::optional<MatrixKind> kind = kind_of_planes(directory)) return *kind;
  if (const std::string planes = scattering_planes(directory); !planes.empty()) {
    throw InputError(
        "{} has {}, and the PolarType '{}' in config.txt does not say which channels they are; "
        "name them, as in --vv s12 --vh s22",
        directory.path().string(), planes, directory.setting("PolarType"));
  }
  throw InputError("{} is no S2, C2, C3, T3 or C4 directory; its planes are: {}",
                   directory.path().string(), join(directory.planes(), ", "));
}

void read_matrices(const PolsarproDirectory& directory, Scene& scene) {
  StoredMatrices& matrices = scene.matrices.emplace();
  matrices = {kind_in(directory), MatrixFormat::real_planes};
  const std::vector<MatrixArray> arrays = matrix_arrays(matrices.kind, matrices.format);
  for (const MatrixArray& array : arrays) {
    matrices.arrays.push_back(directory.open_plane(array.name, array.type));
    take_scale(scene, matrices.arrays.back(), directory, "/" + array.name);
    if (matrices.arrays.back()->encoding().is_complex()) {
      throw InputError("{} is complex by its header, but must be real",
                       matrices.arrays.back()->name());
    }
  }
  const std::string type = directory.polar_type();
  const std::map<std::string, std::string> pairs{
      {"pp1", "HH, HV"}, {"pp2", "VV, VH"}, {"pp3", "HH, VV"}};
  if (pairs.contains(type)) matrices.channels = pairs.at(type);
  const EnviHeader header = directory.header(arrays.front().name);
  take_history(scene, header.fields());
  if (pairs.contains(type) &&
      (order_of(matrices.kind) != 2 || dual_polar_type(matrices.channels) != type)) {
    throw InputError("{}: config.txt says {}, which is C2 of {}, but {}", directory.path().string(),
                     type, pairs.at(type),
                     order_of(matrices.kind) != 2
                         ? "the planes are those of " + to_string(matrices.kind)
                         : "the headers say " + matrices.channels);
  }
  // Our own config.txt calls every C4 bistatic, as PolSARpro needs; our headers tell the truth.
  if (text_in(header.fields(), "description") != "{Written by gpuproc}") {
    scene.is_bistatic =
        matrices.kind == MatrixKind::c4 && directory.setting("PolarCase") == "bistatic";
  }
}

}  // namespace

Scene polsarpro_scene(Input& input, const SceneChoice& choice) {
  if (&input.format() != &formats::kPolsarpro) {
    throw InputError(
        "{} is a directory without the config.txt that a PolSARpro directory has, "
        "and without GeoTIFF or ENVI files",
        input.path().string());
  }
  const auto& directory = dynamic_cast<const PolsarproDirectory&>(input.main());
  Scene scene{find_channels(input, directory, choice)};
  scene.is_bistatic = scene.channels.size() == 4 && directory.setting("PolarCase") == "bistatic";
  if (scene.channels.empty()) read_matrices(directory, scene);
  std::vector<std::string> planes;
  for (const SourcePtr& array : scene.arrays()) {
    const std::filesystem::path file = array->name();
    if (file.extension() == ".bin") planes.push_back(file.stem());
  }
  scene.georeference = directory.georeference(planes);
  if (!choice.keep_all_samples) scene.mask = directory.mask();
  if (const Extent shape = scene.shape();
      scene.mask && Shape{shape.rows, shape.columns} != directory.shape()) {
    throw InputError("{} does not fit the channels; --keep-all-samples ignores it",
                     scene.mask->source->name());
  }
  return scene;
}

}  // namespace gpuproc::polsar
