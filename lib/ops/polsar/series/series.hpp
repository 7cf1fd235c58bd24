#pragma once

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
  void declare(OptionTable& table);
  /// Fills in those of `options` that all scenes decide alike. Throws UsageError if there is only
  /// one scene, and InputError if the scenes make no series.
  [[nodiscard]] Series open(Inputs& inputs, SceneOptions& options) const;

 private:
  bool as_given_ = false;
};

/// For `info`: the dates of a folder or a stack, and what keeps them from being a series. Empty for
/// any other input.
[[nodiscard]] Json::Object describe_series(Inputs& inputs);

}  // namespace gpuproc::polsar
