#include "ops/polsar/despeckle/despeckle.hpp"

#include "core/text.hpp"
#include "ops/polsar/series/series.hpp"
#include "ops/polsar/survey/contents.hpp"

namespace gpuproc::polsar {
namespace {

class DespeckleTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    table.value("window", "W|ROWSxCOLUMNS", window_, window_with_neighbours(255),
                "The window of each date's local mean, after any --looks; odd, and by default 7");
    series_.declare(table);
    declare_map_format(table, format_);
    declare_scene_without(table, scene_, {"boxcar", "enl", "equivalent-looks"});
    Option& matrix = *table.find("matrix");
    matrix.placeholder = "C2|C3|C4";
    matrix.help = "The matrix whose diagonal is filtered; default C3, or C2 for two channels";
    matrix.set = [set = matrix.set](const std::string& text) {
      if (lower_case(text) == "t3")
        throw UsageError("the diagonal of T3 is not the channels' powers; use C3");
      set(text);
    };
  }

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    Series series = series_.open(inputs, scene_);
    Averaging& averaging = series.averaging;
    // The results are the channels' powers, also where the dates are stored as T3.
    if (averaging.kind == MatrixKind::t3) averaging.kind = MatrixKind::c3;
    averaging.window = window_;
    std::ignore = dates_on_common_ground(series.scenes, averaging.kind,
                                         {averaging.rows, averaging.columns}, true);
    return make_despeckle(series.scenes, averaging, {series.dates, format_ != &formats::kHdf5});
  }

  [[nodiscard]] const Format& file_format() const override { return *format_; }

 private:
  SeriesOptions series_;
  SceneOptions scene_;
  Extent window_{7, 7};
  const Format* format_ = &formats::kHdf5;
};

plot::Hints despeckle_pictures() {
  plot::Hints hints;
  for (const std::string name : {"C11", "C22", "C33", "C44"}) {
    hints.pictures.push_back({"", {name}, plot::SeriesImage{name}});
    hints.quantities.push_back({.dataset = name,
                                .rank = 3,
                                .title = "Despeckled " + name,
                                .label = "Power",
                                .decibels = true,
                                .keep = plot::Keep::mean,
                                .saturates = true});
  }
  return hints;
}

}  // namespace

Operation despeckle_operation() {
  return {.name = "despeckle",
          .summary = "Filter the speckle of a series of SAR scenes over time",
          .example = "gpuproc despeckle opera/ --out smooth.tif",
          .main_options = {"window", "looks", "png"},
          .unlisted_options = unlisted_for_scenes({"complex-names"}),
          .inputs = Operation::InputCount::several,
          .make_task = std::make_unique<DespeckleTask>,
          .pictures = despeckle_pictures()};
}

}  // namespace gpuproc::polsar
