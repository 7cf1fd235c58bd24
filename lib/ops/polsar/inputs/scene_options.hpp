#pragma once

#include "ops/polsar/inputs/gain_options.hpp"
#include "ops/polsar/inputs/scene_finder.hpp"
#include "ops/polsar/inputs/tiles.hpp"
#include "ops/polsar/matrices/averaging.hpp"
#include "ops/polsar/survey/looks.hpp"
#include "options/option_table.hpp"

namespace gpuproc::polsar {

/// The options by which every polarimetric operation finds a scene, and averages it into matrices.
/// Its calls fill in the options that the scene decides.
class SceneOptions {
 public:
  /// After the other filters, a pixel's number of looks is unknown.
  enum class Filters { all, linear };

  void declare(OptionTable& table, Filters filters = Filters::all);
  void declare_deorient(OptionTable& table);
  /// --deorient and --db, for operations whose outputs are matrices or powers.
  void declare_finishing(OptionTable& table);

  [[nodiscard]] Scene open(Input& input) { return interpret(find(input), input); }
  /// The two halves of open(). Only the second reads values.
  [[nodiscard]] Scene find(Input& input);
  [[nodiscard]] Scene interpret(Scene scene, const Input& input);
  /// Makes interpret() quick for each of the `dates` that find() gave.
  void read_ahead(std::span<const Scene> dates) const {
    read_first_tiles(dates, averaging_.rows, averaging_.columns);
  }
  /// `of_channels` is the default matrix for three or four channels, and `of_c4` for a stored C4.
  [[nodiscard]] Averaging averaging_for(const Scene& scene, MatrixKind of_channels,
                                        MatrixKind of_c4 = MatrixKind::c4);

  /// For products that need full rank: gives single looks a boxcar, unless the options average them
  /// already, or decline to.
  void average_single_looks(const Scene& scene, Averaging& averaging);
  /// For products that tell a co- from a cross-polar channel: names a stored pair that has no
  /// names, if the second is by far the stronger.
  void find_co_polar_channel(Scene& scene);
  /// One record serves all dates, so it holds only what was found for `other` too.
  void keep_common_findings(const SceneOptions& other);
  /// With Filters::linear, the caller completes them.
  [[nodiscard]] Looks& looks() { return looks_; }

 private:
  void declare_averaging(OptionTable& table);
  void declare_adaptive_filters(OptionTable& table);
  void name_channels(Scene& scene) const;
  void order_listed_channels(Scene& scene);
  [[nodiscard]] MatrixKind kind_for(const Scene& scene, MatrixKind of_channels,
                                    MatrixKind of_c4) const;

  SceneChoice choice_;
  GainOptions gains_;
  Averaging averaging_;
  Looks looks_;
  Filters filters_ = Filters::all;
  std::vector<std::string> channels_;
  bool records_sub_band_ = false;
  std::optional<Extent> boxcar_;
  bool declines_averaging_ = false;  ///< --boxcar 1 sets this.
  std::optional<Index> refined_lee_;
  std::optional<LeeSide> lee_side_;
  std::optional<Index> nonlocal_;
  std::optional<Index> patch_;
  std::optional<double> nonlocal_limit_;
  std::optional<double> point_targets_;
};

/// --format, for an output of float32 images.
void declare_image_format(OptionTable& table, const Format*& format);
/// Declares --format, for images that a PolSARpro directory has no place for.
void declare_map_format(OptionTable& table, const Format*& format);

/// The `unlisted_options` of an operation on scenes: `own`, and those for files of bare samples.
[[nodiscard]] std::vector<std::string> unlisted_for_scenes(std::vector<std::string> own = {});

}  // namespace gpuproc::polsar
