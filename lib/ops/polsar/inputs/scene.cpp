#include "ops/polsar/inputs/scene.hpp"

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc::polsar {
namespace {

Extent common_shape(const std::vector<SourcePtr>& arrays, const Shape& of_pixel) {
  const Source& first = *arrays.front();
  for (const SourcePtr& array : arrays) {
    const Shape& shape = array->shape();
    if (shape.size() != 2 + of_pixel.size() || Shape(shape.begin() + 2, shape.end()) != of_pixel) {
      throw InputError("{} has the shape {}, but must be an image: (rows, columns{})",
                       array->name(), gpuproc::to_string(shape), of_pixel.empty() ? "" : ", n, n");
    }
    if (shape != first.shape()) {
      throw InputError("the images must have one shape, but {} is {} and {} is {}", first.name(),
                       gpuproc::to_string(first.shape()), array->name(), gpuproc::to_string(shape));
    }
  }
  return {first.shape()[0], first.shape()[1]};
}

}  // namespace

std::vector<SourcePtr> Scene::arrays() const {
  if (matrices) return matrices->arrays;
  std::vector<SourcePtr> sources(channels.size());
  for (std::size_t i = 0; i < sources.size(); ++i) sources[i] = channels[i].source;
  return sources;
}

Extent Scene::shape() const {
  if (!matrices) return common_shape(arrays(), {});
  const std::vector<MatrixArray> expected = matrix_arrays(matrices->kind, matrices->format);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Source& array = *matrices->arrays[i];
    if (array.encoding().is_complex() && !is_complex(expected[i].type)) {
      throw InputError("{} is complex, but the diagonal of a matrix must be real", array.name());
    }
  }
  const Index order = order_of(matrices->kind);
  return common_shape(matrices->arrays,
                      matrices->format == MatrixFormat::full ? Shape{order, order} : Shape{});
}

std::string Scene::channel_names() const {
  if (matrices) return matrices->channels;
  std::vector<std::string> names(channels.size());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = channels[i].name;
  return join(names, ", ");
}

Box box_of_pixels(const Source& array, Range rows, Range columns) {
  Box box = whole_box(array.shape());
  box.start[0] = rows.begin;
  box.count[0] = rows.size();
  box.start[1] = columns.begin;
  box.count[1] = columns.size();
  return box;
}

Axis looked_axis(const std::string& name, const SceneAxis& axis, Range crop, Index looks) {
  const Index size = crop.size() / looks;
  Axis looked = index_axis(name, size, name + " of the scene", crop.begin);
  if (axis.values) {
    const auto values = std::make_shared<std::vector<double>>(size * looks);
    read_flat(*axis.values, {crop.begin, crop.begin + size * looks}, values->data());
    looked.value = [values, looks](Index cell) {
      // Differences from the first keep the digits of times that are far from their epoch.
      const double* block = values->data() + cell * looks;
      double sum = 0;
      for (Index i = 1; i < looks; ++i) sum += block[i] - block[0];
      return block[0] + sum / static_cast<double>(looks);
    };
    for (const auto& [key, value] : axis.attributes) looked.attributes[key] = value;
  } else {
    looked.value = [first = crop.begin, looks](Index cell) {
      return static_cast<double>(first + cell * looks) + static_cast<double>(looks - 1) / 2;
    };
  }
  if (looks > 1 || (axis.values && !is_integer(axis.values->encoding().scalar))) {
    looked.type = ElementType::float64;
  }
  return looked;
}

bool is_co_and_cross(const std::string& channels) {
  return std::ranges::count(kUsualPairs, channels) > 0 && channels != "HH, VV" &&
         channels != "RH, RV" && channels != "LH, LV";
}

Scene in_usual_order(Scene scene) {
  if (!scene.matrices || order_of(scene.matrices->kind) != 2) return scene;
  StoredMatrices& matrices = *scene.matrices;
  for (const std::string pair : kUsualPairs) {
    const std::size_t comma = pair.find(',');
    if (matrices.channels != pair.substr(comma + 2) + ", " + pair.substr(0, comma)) continue;
    matrices.channels = pair;
    matrices.swapped = true;
    std::ranges::reverse(matrices.gains);
  }
  return scene;
}

}  // namespace gpuproc::polsar
