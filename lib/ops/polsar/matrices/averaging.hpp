#pragma once

#include <memory>

#include "ops/polsar/inputs/scene.hpp"
#include "pipeline/computation.hpp"

namespace gpuproc::polsar {

enum class Filter { boxcar, refined_lee };

/// From a scene to mean matrices, in the order of the members.
struct Averaging {
  Range rows{0, kHuge};  ///< An end of kHuge is the scene's.
  Range columns{0, kHuge};
  MatrixKind kind = MatrixKind::c3;
  Extent looks;
  Filter filter = Filter::boxcar;
  Index window = 1;           ///< Odd; 1 for no filter.
  std::optional<double> enl;  ///< For refined Lee; by default the looks, with the input's.

  [[nodiscard]] bool averages() const { return looks.rows > 1 || looks.columns > 1 || window > 1; }
  /// The looks in each of its blocks, with those that `scene` records.
  [[nodiscard]] Index looks_of(const Scene& scene) const {
    return capped_product(capped_product(looks.rows, looks.columns),
                          scene.matrices ? scene.matrices->looks : 1);
  }
};

/// What is made of the mean matrices.
struct MatrixProducts {
  std::vector<Axis> axes;  ///< Those besides `row` and `column`.
  std::vector<Dataset> datasets;
  bool needs_planes = false;  ///< Its kernel takes dense planes of matrices, and no other Pixels.
  /// Queues the kernel that turns `count` pixels into the datasets, at `offsets` in `output`.
  std::function<void(const Pixels& matrices, Index count, std::byte* output,
                     const std::vector<Index>& offsets, Stream& stream)>
      launch;
};

/// Crops, looks, filters and delivers in one pass, reading each row of the scene once.
/// Throws InputError for a bad scene, and UsageError for averaging that does not fit it.
[[nodiscard]] std::unique_ptr<Computation> make_averaging(Scene scene, const Averaging& averaging,
                                                          MatrixProducts outputs);

}  // namespace gpuproc::polsar
