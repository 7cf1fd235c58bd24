#pragma once

#include <memory>

#include "kernels/covariance/kernel.hpp"
#include "ops/polsar/inputs/scene.hpp"
#include "pipeline/computation.hpp"

namespace gpuproc::polsar {

enum class Filter { boxcar, refined_lee };

struct NonLocal {
  Index search = 21;  ///< This and the next are odd sides of squares.
  Index patch = 3;
  std::optional<double> limit;
  std::optional<double> target_decibels;  ///< Above its surroundings, a pixel is left alone.
};

/// The steps from a scene to mean matrices, which apply in the order of the members.
struct Averaging {
  Range rows{0, kHuge};  ///< An end of kHuge is the scene's.
  Range columns{0, kHuge};
  MatrixKind kind = MatrixKind::c3;
  Extent looks;
  Filter filter = Filter::boxcar;
  Extent window;  ///< Odd; 1 x 1 for no filter, and square for refined Lee.
  std::optional<NonLocal> nonlocal;
  LeeSide lee_side = LeeSide::nearer;
  /// The looks of the matrices that refined Lee or non-local means are given; by default
  /// looks_of().
  std::optional<double> equivalent_looks;
  bool deorient = false;
  bool decibels = false;  ///< If set, the outputs that are powers are in dB.

  [[nodiscard]] double window_pixels() const {
    return static_cast<double>(capped_product(window.rows, window.columns));
  }
  [[nodiscard]] bool filters() const { return window_pixels() > 1 || nonlocal; }
  [[nodiscard]] bool averages() const { return looks.rows > 1 || looks.columns > 1 || filters(); }
  /// The scene's pixels that the looks and a boxcar together make one plain mean of.
  [[nodiscard]] Extent mean_window() const {
    if (filter != Filter::boxcar) return looks;
    return {capped_product(looks.rows, window.rows), capped_product(looks.columns, window.columns)};
  }
  /// The looks in each of its blocks, with those that `scene` records.
  [[nodiscard]] double looks_of(const Scene& scene) const {
    return static_cast<double>(capped_product(looks.rows, looks.columns)) *
           (scene.matrices ? scene.matrices->looks : 1);
  }
  [[nodiscard]] double filtered_looks(const Scene& scene) const {
    return equivalent_looks.value_or(looks_of(scene));
  }
};

/// The datasets of some rows, in the order of the layout, as they lie in an output buffer.
struct MatrixResults {
  MatrixResults(const Layout& layout, Range rows);

  std::vector<PixelField> fields;
  std::vector<FinishedBlock> blocks;
  Index bytes = 0;
};

/// What is made of the mean matrices.
struct MatrixProducts {
  std::vector<Axis> axes;  ///< The output's axes besides `row` and `column`.
  std::vector<Dataset> datasets;
  std::vector<Index> powers;  ///< The places of the datasets that --db converts.
  /// If set, the kernel takes neither channels nor another kind of matrix.
  bool needs_matrices = false;
  /// With looks or a boxcar, a plane after the elements gets the share of their pixels that is
  /// valid.
  bool needs_shares = false;
  /// Queues the kernel that turns `count` pixels into the datasets, which are `fields` of `output`.
  std::function<void(const Pixels& matrices, Index count, const std::vector<PixelField>& fields,
                     std::byte* output, Stream& stream)>
      launch;
  /// If set, the product's own kernels will average pixels, so the pixels that the scene keeps out
  /// of averages are blanked.
  bool averages_later = false;
  /// With a filter, this queues more work after `launch`, on the `cells` that the filter was given.
  std::function<void(const PlaneRows& cells, Range rows, const std::vector<PixelField>& fields,
                     std::byte* output, Stream& stream)>
      take_unfiltered;
};

/// Returns `averaging` with its crop cut to whole blocks of looks. Throws UsageError if it does not
/// fit the scene.
[[nodiscard]] Averaging fitted(Averaging averaging, const Scene& scene);

/// Crops, looks, filters and delivers in one pass, reading each row of the scene once.
/// Throws InputError for a bad scene, and UsageError for averaging that does not fit it.
[[nodiscard]] std::unique_ptr<Computation> make_averaging(Scene scene, const Averaging& averaging,
                                                          MatrixProducts outputs);

}  // namespace gpuproc::polsar
