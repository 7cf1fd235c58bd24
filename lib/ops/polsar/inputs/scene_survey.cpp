#include "ops/polsar/inputs/scene_survey.hpp"

#include <cmath>

#include "ops/polsar/inputs/scene_reader.hpp"

namespace gpuproc::polsar {
namespace {

/// Part of a row of stored matrices. The result points into `buffer`.
Pixels read_strip(const Scene& scene, Index row, Range columns, std::vector<float>& buffer) {
  const SceneReader reader(scene, scene.matrices.value().kind, columns, false);
  buffer.resize(reader.bytes(1) / sizeof(float));
  ThreadPool pool(1);
  Pixels pixels = reader.read({row, row + 1}, reinterpret_cast<std::byte*>(buffer.data()), pool);
  pixels.data = buffer.data();
  return pixels;
}

/// Calls visit(pixels, count) for short strips of stored matrices, until it returns false.
void for_each_strip(const Scene& scene, const std::function<bool(const Pixels&, Index)>& visit) {
  constexpr Index kSide = 16;  // Of a grid of strips, some of which lie outside the swath.
  const Extent shape = scene.shape();
  std::vector<float> buffer;
  for (Index i = 0; i < kSide * kSide; ++i) {
    const Index cell = (136 + 157 * i) % (kSide * kSide);  // From the middle, in long strides.
    const Index row = shape.rows * (cell / kSide) / kSide;
    const Index first = shape.columns * (cell % kSide) / kSide;
    const Range columns{first, std::min(first + 256, shape.columns)};
    if (!visit(read_strip(scene, row, columns, buffer), columns.size())) return;
  }
}

}  // namespace

bool is_single_look(const Scene& scene) {
  if (!scene.matrices) return true;
  if (scene.matrices->looks > 1 || !scene.matrices->filter.empty() ||
      is_diagonal(scene.matrices->kind))
    return false;
  // Other programs record nothing. In a matrix of rank one, |M12|^2 = M11 * M22.
  const Extent shape = scene.shape();
  const Range columns =
      intersect({0, shape.columns}, {shape.columns / 2 - 32, shape.columns / 2 + 32});
  std::vector<float> buffer;
  const Pixels pixels = read_strip(scene, shape.rows / 2, columns, buffer);
  const int order = order_of(scene.matrices->kind);
  bool any_valid = false;
  for (Index pixel = 0; pixel < columns.size(); ++pixel) {
    const auto element = [&](int e) -> double { return pixels.element(e, pixel); };
    const double coherent = element(1) * element(1) + element(order) * element(order);
    if (coherent < 0.99 * element(0) * element(order + 1)) return false;
    any_valid |= element(0) > 0;
  }
  return any_valid;
}

double share_with_stronger_second(const Scene& scene) {
  constexpr Index kEnough = 2000;
  const int second = diagonal_element(scene.matrices.value().kind, 1);
  Index valid = 0;
  Index stronger = 0;
  for_each_strip(scene, [&](const Pixels& pixels, Index count) {
    for (Index pixel = 0; pixel < count; ++pixel) {
      const float one = pixels.element(0, pixel);
      const float other = pixels.element(second, pixel);
      valid += is_valid(one + other) ? 1 : 0;
      stronger += other > one ? 1 : 0;
    }
    return valid < kEnough;
  });
  return static_cast<double>(stronger) / static_cast<double>(std::max<Index>(valid, 1));
}

double apparent_looks(const Scene& scene) {
  constexpr Index kEnough = 10'000;
  constexpr double kMostLooks = 1000;
  const StoredMatrices& matrices = scene.matrices.value();
  // Near pixels show the same ground, but the nearest share their speckle too.
  const Index apart = matrices.filter.empty() ? 2 : 8;
  std::vector<double> contrasts;
  for_each_strip(scene, [&](const Pixels& pixels, Index count) {
    for (int channel = 0; channel < order_of(matrices.kind); ++channel) {
      const int element = diagonal_element(matrices.kind, channel);
      for (Index pixel = apart; pixel < count; ++pixel) {
        const float a = pixels.element(element, pixel);
        const float b = pixels.element(element, pixel - apart);
        if (is_valid(a) && is_valid(b)) contrasts.push_back(std::pow(a - b, 2) / a / b);
      }
    }
    return length_of(contrasts) < kEnough;
  });
  if (contrasts.empty()) return matrices.looks;
  // For L looks, (a - b) * sqrt(L / 2ab) has Student's distribution with 2L degrees of freedom,
  // whose median square is near 0.455 L / (L - 0.36). Edges and targets hardly move a median.
  const auto median = contrasts.begin() + length_of(contrasts) / 2;
  std::ranges::nth_element(contrasts, median);
  return std::clamp(std::round(0.91 / std::max(*median, 1e-9) + 0.36), 1.0, kMostLooks);
}

}  // namespace gpuproc::polsar
