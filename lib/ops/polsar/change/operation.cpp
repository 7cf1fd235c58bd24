#include "ops/polsar/change/change.hpp"

#include "ops/polsar/change/relative_variance.hpp"
#include "ops/polsar/inputs/scene_options.hpp"
#include "ops/polsar/series/series.hpp"
#include "ops/polsar/survey/contents.hpp"

namespace gpuproc::polsar {
namespace {

class ChangeTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    table.value("significance", "P", test_.significance, values::chance,
                "The chance that an unchanged pixel fails the test; default 0.01");
    series_.declare(table);
    declare_map_format(table, format_);
    scene_.declare(table, SceneOptions::Filters::linear);
    table.find("matrix")->placeholder = "C2|C3|T3";
  }

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    const Series series = series_.open(inputs, scene_);
    const std::vector<Scene>& dates = series.scenes;
    const Averaging& averaging = series.averaging;
    if (averaging.kind == MatrixKind::c4)
      throw UsageError(About{"matrix"}, "change does not take C4; pass --matrix C3 or T3");
    test_.dates = series.dates;
    const std::vector<Scene> surveyed = dates_on_common_ground(
        dates, averaging.kind, {averaging.rows, averaging.columns}, averaging.averages());
    test_.relative_variance = relative_variance_of(dates);
    complete_series(surveyed, averaging, test_.relative_variance, scene_.looks());
    test_.looks = scene_.looks().equivalent.value();
    test_.as_planes = format_ != &formats::kHdf5;
    return make_change(dates, averaging, test_);
  }

  Json::Object describe(Inputs& inputs) const override { return describe_series(inputs); }

  std::vector<Pass> passes() override {
    if (format_ != &formats::kHdf5) return {};
    return {{"changed", Pass::When::after_rows, false, [](PassContext& job) {
               add_changed(job);
               return Attributes();
             }}};
  }

  [[nodiscard]] const Format& file_format() const override { return *format_; }

 private:
  SeriesOptions series_;
  SceneOptions scene_;
  ChangeTest test_;
  const Format* format_ = &formats::kHdf5;
};

plot::Hints change_pictures() {
  const auto map_of = [](const char* dataset, const char* title, const char* label,
                         bool are_dates) {
    return plot::Picture{
        dataset,
        {dataset},
        plot::ClassMap{dataset, title, {{"No change", {0.95, 0.95, 0.95}}}, label, are_dates}};
  };
  return {.pictures = {map_of("first_change", "First change", "Date, from 0", true),
                       map_of("last_change", "Last change", "Date, from 0", true),
                       map_of("change_count", "Number of changes", "Changes", false),
                       {"direction",
                        {"direction"},
                        plot::ClassMap{"direction",
                                       "Direction of the last change",
                                       {{"No change", {0.95, 0.95, 0.95}},
                                        {"Brighter", {0.8, 0.2, 0.15}},
                                        {"Darker", {0.15, 0.35, 0.75}},
                                        {"Mixed", {0.9, 0.7, 0.1}}}}}},
          .quantities = {{.dataset = "p_value",
                          .title = "Omnibus test",
                          .label = "p-value",
                          .limits = {{0, 1}},
                          .keep = plot::Keep::mean},
                         {.dataset = "largest_step",
                          .title = "Largest change",
                          .label = "Step",
                          .units = "dB",
                          .keep = plot::Keep::farthest_from_zero,
                          .is_signed = true}}};
}

}  // namespace

Operation change_operation() {
  return {.name = "change",
          .summary = "Where and when a series of SAR scenes changed",
          .example = "gpuproc change jan.tif feb.tif mar.tif --out changes.tif --looks 2x2",
          .main_options = {"significance", "looks", "boxcar", "png"},
          .unlisted_options = unlisted_for_scenes({"complex-names"}),
          .inputs = Operation::InputCount::several,
          .make_task = std::make_unique<ChangeTask>,
          .pictures = change_pictures()};
}

}  // namespace gpuproc::polsar
