#include "ops/polsar/inputs/scene_finder.hpp"

#include "ops/polsar/inputs/channel_choice.hpp"
#include "ops/polsar/inputs/nisar_scene.hpp"
#include "ops/polsar/inputs/polsarpro_scene.hpp"
#include "ops/polsar/inputs/scene_parts.hpp"

namespace gpuproc::polsar {
namespace {

std::optional<StoredMatrices> matrices_in_file(Input& input) {
  const Container& file = input.main();
  std::optional<StoredMatrices> matrices;
  for (const MatrixKind kind : {MatrixKind::c2, MatrixKind::c4, MatrixKind::c3, MatrixKind::t3}) {
    const DatasetInfo* full = entry_at(file, "/" + to_string(kind).substr(0, 1));
    if (full != nullptr && full->shape.size() == 4 && full->shape[3] == order_of(kind)) {
      matrices = {kind, MatrixFormat::full};
    }
  }
  if (const auto kind = matrices ? std::nullopt : kind_of_planes(file)) {
    matrices = {*kind, MatrixFormat::planes};
  }
  if (!matrices) return matrices;
  for (const MatrixArray& array : matrix_arrays(matrices->kind, matrices->format)) {
    if (entry_at(file, "/" + array.name) == nullptr) {
      throw InputError("{} holds planes of {}, but no /{}", file.path().string(),
                       to_string(matrices->kind), array.name);
    }
    matrices->arrays.push_back(input.require({array.name, "", "/" + array.name, {.partly = true}}));
  }
  return matrices;
}

Scene plain_scene(Input& input, const SceneChoice& choice) {
  const auto find = [&](const std::string& name) {
    return find_channel(input, name, location_of(choice, name));
  };
  Scene scene{choose_channels(find, choice, input.path().string())};
  if (scene.channels.empty()) scene.matrices = matrices_in_file(input);
  if (scene.matrices) take_history(scene, input.main().attributes("/"));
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

}  // namespace

Scene find_scene(Input& input, const SceneChoice& choice) {
  const bool folder = input.is_directory();
  const auto swaths = folder ? std::vector<NisarSwath>() : nisar_swaths(input.main());
  if (!swaths.empty()) return nisar_scene(input, swaths, choice);
  if (choice.band || choice.frequency) {
    throw UsageError("{} is no NISAR product, so --nisar-band and --nisar-frequency do not apply",
                     input.path().string());
  }
  return folder ? polsarpro_scene(input, choice) : plain_scene(input, choice);
}

}  // namespace gpuproc::polsar
