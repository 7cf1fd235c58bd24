#include "ops/polsar/inputs/scene.hpp"

#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"
#include "ops/polsar/inputs/scene_reader.hpp"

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

bool is_single_look(const Scene& scene) {
  if (!scene.matrices) return true;
  if (scene.matrices->looks > 1 || !scene.matrices->filter.empty() ||
      is_diagonal(scene.matrices->kind))
    return false;
  // Other programs record nothing. In a matrix of rank one, |M12|^2 = M11 * M22.
  const Extent shape = scene.shape();
  const Range columns =
      intersect({0, shape.columns}, {shape.columns / 2 - 32, shape.columns / 2 + 32});
  const SceneReader reader(scene, scene.matrices->kind, columns, false);
  std::vector<float> sample(reader.bytes(1) / sizeof(float));
  ThreadPool pool(1);
  const Placement at = reader
                           .read({shape.rows / 2, shape.rows / 2 + 1},
                                 reinterpret_cast<std::byte*>(sample.data()), pool)
                           .placement;
  const int order = order_of(scene.matrices->kind);
  bool any_valid = false;
  for (Index pixel = 0; pixel < columns.size(); ++pixel) {
    const auto element = [&](int e) -> double { return sample[at.of(e, pixel)]; };
    const double coherent = element(1) * element(1) + element(order) * element(order);
    if (coherent < 0.99 * element(0) * element(order + 1)) return false;
    any_valid |= element(0) > 0;
  }
  return any_valid;
}

double share_with_stronger_second(const Scene& scene) {
  constexpr Index kEnough = 2000;
  constexpr Index kSide = 16;  // Of a grid of strips, some of which lie outside the swath.
  const Extent shape = scene.shape();
  const MatrixKind kind = scene.matrices.value().kind;
  ThreadPool pool(1);
  Index valid = 0;
  Index stronger = 0;
  for (Index i = 0; i < kSide * kSide && valid < kEnough; ++i) {
    const Index cell = (136 + 157 * i) % (kSide * kSide);  // From the middle, in long strides.
    const Index row = shape.rows * (cell / kSide) / kSide;
    const Index first = shape.columns * (cell % kSide) / kSide;
    const Range columns{first, std::min(first + 256, shape.columns)};
    const SceneReader reader(scene, kind, columns, false);
    std::vector<float> sample(reader.bytes(1) / sizeof(float));
    Pixels pixels = reader.read({row, row + 1}, reinterpret_cast<std::byte*>(sample.data()), pool);
    pixels.data = sample.data();
    for (Index pixel = 0; pixel < columns.size(); ++pixel) {
      const float one = pixels.element(0, pixel);
      const float other = pixels.element(diagonal_element(kind, 1), pixel);
      valid += is_valid(one + other) ? 1 : 0;
      stronger += other > one ? 1 : 0;
    }
  }
  return static_cast<double>(stronger) / static_cast<double>(std::max<Index>(valid, 1));
}

Scene in_usual_order(Scene scene) {
  if (!scene.matrices || order_of(scene.matrices->kind) != 2) return scene;
  StoredMatrices& matrices = *scene.matrices;
  for (const std::string pair : kUsualPairs) {
    if (matrices.channels != pair.substr(4) + ", " + pair.substr(0, 2)) continue;
    matrices.channels = pair;
    matrices.swapped = true;
    std::ranges::reverse(matrices.gains);
  }
  return scene;
}

}  // namespace gpuproc::polsar
