#include "ops/polsar/inputs/scene_finder.hpp"

#include <span>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/map/cf_grid.hpp"
#include "io/read/read_context.hpp"
#include "ops/polsar/inputs/channel_choice.hpp"
#include "ops/polsar/inputs/named_planes.hpp"
#include "ops/polsar/inputs/nisar_scene.hpp"
#include "ops/polsar/inputs/polsarpro_scene.hpp"
#include "ops/polsar/inputs/scene_parts.hpp"

namespace gpuproc::polsar {
namespace {

/// As `covariance` writes them in HDF5.
std::optional<StoredMatrices> matrices_in_file(Input& input, Scene& scene) {
  const Container& file = input.main();
  std::optional<StoredMatrices> matrices;
  for (const MatrixKind kind : {MatrixKind::c2, MatrixKind::c4, MatrixKind::c3, MatrixKind::t3}) {
    const DatasetInfo* full = entry_at(file, "/" + to_string(kind).substr(0, 1));
    if (full != nullptr && full->shape.size() == 4 && full->shape[3] == order_of(kind)) {
      matrices = {kind, MatrixFormat::full};
    }
  }
  const bool split =
      entry_at(file, "/C12_real") != nullptr || entry_at(file, "/T12_real") != nullptr;
  if (const auto kind = matrices || split ? std::nullopt : kind_of_planes(file)) {
    matrices = {*kind, MatrixFormat::planes};
  }
  if (!matrices) return matrices;
  for (const MatrixArray& array : matrix_arrays(matrices->kind, matrices->format)) {
    const std::string path = "/" + array.name;
    if (entry_at(file, path) == nullptr) {
      throw InputError("{} holds planes of {}, but no {}", file.path().string(),
                       to_string(matrices->kind), path);
    }
    matrices->arrays.push_back(input.require({array.name, "", path, {.partly = true}}));
    take_scale(scene, matrices->arrays.back(), file, path);
  }
  return matrices;
}

bool has_only_intensities(const Container& file) {
  bool found = false;
  for (const DatasetInfo& entry : file.entries()) {
    if (!is_channel_name(upper_case(entry.path.substr(entry.path.rfind('/') + 1)))) continue;
    if (entry.shape.size() != 2 || !entry.encoding || entry.encoding->is_complex()) return false;
    found = true;
  }
  return found;
}

Scene plain_scene(Input& input, const SceneChoice& choice) {
  input.show_as_images();
  const auto find = [&](const std::string& name) {
    return find_channel(input, name, location_of(choice, name));
  };
  const bool by_names = !choice.planes.empty() ||
                        (choice.locations.empty() && (&input.format() == &formats::kRasters ||
                                                      has_only_intensities(input.main())));
  Scene scene;
  if (!by_names) scene.channels = choose_channels(find, choice, input.path().string());
  if (!by_names && scene.channels.empty()) scene.matrices = matrices_in_file(input, scene);
  if (scene.channels.empty() && !scene.matrices) {
    scene = scene_of_named_planes(input, choice).value_or(Scene());
  }
  if (scene.matrices) {
    const Attributes root = input.main().attributes("/");
    take_history(scene, root);
    if (&input.format() == &formats::kRasters && order_of(scene.matrices->kind) == 2) {
      scene.matrices->listed_channels = text_in(root, "polarisations").value_or("");
    }
  }
  if (scene.channels.empty() && !scene.matrices) {
    throw InputError(
        "{} has no channels (HH, HV, VH, VV; RH, RV; LH, LV) and no matrices; name channels with "
        "--hh, --hv, --vh and --vv, or all planes with --planes. It holds {}",
        input.path().string(), list_datasets(input.main()));
  }
  scene.rows = axis_at(input, "/row", scene.shape().rows);
  scene.columns = axis_at(input, "/column", scene.shape().columns);
  return scene;
}

/// Of a series, the first date counts.
void note_axis_origins(ReadContext& context, const Container& file, const std::string& image,
                       Extent shape) {
  std::vector<std::string> axes = file.axes_of(image);
  axes.resize(2);
  context.axis_origins.insert({{"row", {file.path(), axes[0], shape.rows}},
                               {"column", {file.path(), axes[1], shape.columns}}});
}

/// Takes the coordinates of the images that were opened, from the `first` on.
void locate(Scene& scene, Input& input, std::size_t first) {
  const Extent shape = scene.shape();
  const auto opened = input.opened();
  std::optional<ImageGrid> grid;
  std::string owner;
  for (const auto& [file, path] : std::span(opened).subspan(first)) {
    const Shape own_shape = file->entry(path).value_or(DatasetInfo()).shape;
    if (own_shape.size() < 2 || own_shape[0] != shape.rows || own_shape[1] != shape.columns)
      continue;
    const bool is_raster = file->attributes(path).contains("place");
    if (grid && !grid->georeference && !is_raster) break;
    const ImageGrid own = grid_of(*file, path);
    const std::string name = file->path().string() + ":" + path;
    if (!grid) {
      grid = own;
      owner = name;
      note_axis_origins(*input.context(), *file, path, shape);
      if (file != &input.main()) grid->rows = "";
      if (file->attributes(path).contains("control_points")) {
        log::warning("{} is in radar geometry; its ground control points are left out", name);
      }
    } else if (own.georeference || is_raster) {
      require_same_grid(owner, grid->georeference, name, own.georeference, shape);
    }
  }
  if (!grid) return;
  scene.georeference = grid->georeference;
  if (!scene.georeference && !scene.rows.values && !scene.columns.values && !grid->rows.empty()) {
    scene.rows = axis_at(input, grid->rows, shape.rows);
    scene.columns = axis_at(input, grid->columns, shape.columns);
  }
}

}  // namespace

Scene find_scene(Input& input, const SceneChoice& choice) {
  const bool folder = input.is_directory() && &input.format() != &formats::kRasters;
  const auto swaths = folder ? std::vector<NisarSwath>() : nisar_swaths(input.main());
  if (swaths.empty() && (choice.band || choice.frequency)) {
    throw UsageError("{} is no NISAR product, so --nisar-band and --nisar-frequency do not apply",
                     input.path().string());
  }
  if (swaths.empty() && choice.calibration) {
    throw UsageError(About{"calibrate"},
                     "--calibrate takes a NISAR product's own tables, and {} is none",
                     input.path().string());
  }
  if ((folder || !swaths.empty()) && !choice.planes.empty()) {
    throw UsageError(About{"planes"}, "--planes does not apply: {} names its own planes",
                     input.path().string());
  }
  const std::size_t first = input.opened().size();
  Scene scene = folder           ? polsarpro_scene(input, choice)
                : swaths.empty() ? plain_scene(input, choice)
                                 : nisar_scene(input, swaths, choice);
  if (!folder) locate(scene, input, first);
  scene.context = input.context();
  return scene;
}

}  // namespace gpuproc::polsar
