#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/json.hpp"
#include "io/inputs.hpp"
#include "io/map/dates.hpp"
#include "ops/polsar/inputs/scene_options.hpp"

namespace gpuproc::polsar {

/// Two or more scenes in the order of time, on one grid and with the same channels.
struct Series {
  std::vector<Scene> scenes;
  std::vector<Date> dates;  ///< Empty unless all are known.
  Averaging averaging;      ///< It serves them all, and makes C3 of T3.
};

/// The options by which every operation on a series finds its dates.
class SeriesOptions {
 public:
  /// What a complex image is taken for if it is its input's only one, and names no channel.
  enum class LoneImage { is_refused, is_channel };

  void declare(OptionTable& table);
  /// Fills in those of `options` that all scenes decide alike. Throws UsageError if there is only
  /// one scene, and InputError if the scenes make no series.
  [[nodiscard]] Series open(Inputs& inputs, SceneOptions& options,
                            LoneImage lone = LoneImage::is_refused) const;

 private:
  bool as_given_ = false;
};

/// Declares the options of `scene`, but for those that do not apply to an operation.
void declare_scene_without(OptionTable& table, SceneOptions& scene,
                           const std::vector<std::string>& left_out);

/// A parser of W or ROWSxCOLUMNS, with odd sides of up to `most`, and more than one pixel.
[[nodiscard]] std::function<Extent(const std::string&)> window_with_neighbours(Index most);

/// For `info`: the dates of a folder or a stack, and what keeps them from being a series. Empty for
/// any other input.
[[nodiscard]] Json::Object describe_series(Inputs& inputs);

}  // namespace gpuproc::polsar
