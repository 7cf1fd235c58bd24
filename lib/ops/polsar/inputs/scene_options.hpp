#pragma once

#include "ops/polsar/inputs/scene_finder.hpp"
#include "ops/polsar/matrices/averaging.hpp"
#include "options/option_table.hpp"

namespace gpuproc::polsar {

/// The options by which every polarimetric operation finds a scene, and averages it into matrices.
/// Both calls fill in the options that the scene decides.
class SceneOptions {
 public:
  /// After the other filters, a pixel's number of looks is unknown.
  enum class Filters { all, linear };

  void declare(OptionTable& table, Filters filters = Filters::all);
  void declare_deorient(OptionTable& table);
  /// --deorient and --db, for operations whose outputs are matrices or powers.
  void declare_finishing(OptionTable& table);

  [[nodiscard]] Scene open(Input& input);
  /// `of_channels` is the default matrix for three or four channels, and `of_c4` for a stored C4.
  [[nodiscard]] Averaging averaging_for(const Scene& scene, MatrixKind of_channels,
                                        MatrixKind of_c4 = MatrixKind::c4);

 private:
  struct Gain {
    double amplitude;
    double degrees;
  };

  void declare_averaging(OptionTable& table);
  void declare_adaptive_filters(OptionTable& table);
  void add_gain(const std::string& text);
  [[nodiscard]] Json spell_gains() const;
  void name_channels(Scene& scene) const;
  void apply_gains(StoredMatrices& matrices, const std::string& place) const;
  [[nodiscard]] MatrixKind kind_for(const Scene& scene, MatrixKind of_channels,
                                    MatrixKind of_c4) const;

  SceneChoice choice_;
  std::map<std::string, Gain> gains_;  ///< By the channel's name in lower case.
  Averaging averaging_;
  std::vector<std::string> channels_;
  bool records_sub_band_ = false;
  std::optional<Extent> boxcar_;
  std::optional<Index> refined_lee_;
  std::optional<Index> nonlocal_;
  std::optional<Index> patch_;
  std::optional<double> nonlocal_limit_;
  std::optional<double> point_targets_;
};

/// --format, for an output of float32 images.
void declare_image_format(OptionTable& table, const Format*& format);
/// The same for images that PolSARpro has no place for.
void declare_map_format(OptionTable& table, const Format*& format);

}  // namespace gpuproc::polsar
