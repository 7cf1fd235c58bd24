#include "ops/polsar/change/change.hpp"

#include "ops/polsar/change/relative_variance.hpp"
#include "ops/polsar/inputs/scene_options.hpp"
#include "ops/polsar/survey/contents.hpp"

namespace gpuproc::polsar {
namespace {

std::string in_words(const Scene& scene, MatrixKind kind) {
  const std::string channels = scene.channel_names();
  return fmt::format("{} x {} pixels of {}{}", scene.shape().rows, scene.shape().columns,
                     to_string(kind), channels.empty() ? "" : " (" + channels + ")");
}

class ChangeTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    table.value("significance", "P", test_.significance, values::chance,
                "The chance that an unchanged pixel fails the test; default 0.01");
    declare_map_format(table, format_);
    scene_.declare(table, SceneOptions::Filters::linear);
  }

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    if (inputs.all().size() < 2) throw UsageError("change takes two or more dates, in order");
    std::vector<SceneOptions> of_dates(inputs.all().size(), scene_);
    std::vector<Scene> dates;
    for (Input& input : inputs.all()) dates.push_back(of_dates[dates.size()].find(input));
    scene_.read_ahead(dates);
    Averaging averaging;
    for (std::size_t i = 0; i < dates.size(); ++i) {
      SceneOptions& options = of_dates[i];
      const Input& input = inputs.all()[i];
      const Scene& scene = dates[i] = in_usual_order(options.interpret(dates[i], input));
      Averaging own = options.averaging_for(scene, MatrixKind::c3, MatrixKind::c3);
      if (own.kind == MatrixKind::c4)
        throw UsageError(About{"matrix"}, "change does not take C4; pass --matrix C3 or T3");
      if (own.kind == MatrixKind::t3)
        own.kind = MatrixKind::c3;  // The test is the same in any basis.
      if (i == 0) {
        scene_ = options;
        averaging = own;
      }
      require_alike(inputs.all().front().path(), dates.front(), averaging.kind, input.path(), scene,
                    own.kind);
      scene_.keep_common_findings(options);
    }
    require_valid_pixels(dates, averaging.kind, {averaging.rows, averaging.columns},
                         averaging.averages());
    test_.relative_variance = relative_variance_of(dates);
    complete_series(dates, averaging, test_.relative_variance, scene_.looks());
    test_.looks = scene_.looks().equivalent.value();
    test_.as_planes = format_ != &formats::kHdf5;
    return make_change(dates, averaging, test_);
  }

  std::vector<Pass> passes() override {
    if (format_ != &formats::kHdf5) return {};
    return {{"changed", Pass::When::after_rows, false, [](PassContext& job) {
               add_changed(job);
               return Attributes();
             }}};
  }

  [[nodiscard]] const Format& file_format() const override { return *format_; }

 private:
  static void require_alike(const std::string& first_name, const Scene& first,
                            MatrixKind first_kind, const std::string& name, const Scene& scene,
                            MatrixKind kind) {
    const Extent size = first.shape();
    const bool both_named = !first.channel_names().empty() && !scene.channel_names().empty();
    if (size.rows != scene.shape().rows || size.columns != scene.shape().columns ||
        kind != first_kind ||
        (order_of(kind) < 3 && both_named && first.channel_names() != scene.channel_names())) {
      throw InputError(
          "the dates must be on one grid, with the same channels, but {} has {}, and {} has {}",
          first_name, in_words(first, first_kind), name, in_words(scene, kind));
    }
    require_same_grid(first_name, first.georeference, name, scene.georeference, size);
  }

  SceneOptions scene_;
  ChangeTest test_;
  const Format* format_ = &formats::kHdf5;
};

plot::Hints pictures() {
  const auto map_of = [](const char* dataset, const char* title, const char* label) {
    return plot::Picture{
        dataset,
        {dataset},
        plot::ClassMap{dataset, title, {{"No change", {0.95, 0.95, 0.95}}}, label}};
  };
  return {.pictures = {map_of("first_change", "First change", "Date, from 0"),
                       map_of("last_change", "Last change", "Date, from 0"),
                       map_of("change_count", "Number of changes", "Changes")},
          .quantities = {{.dataset = "p_value",
                          .title = "Omnibus test",
                          .label = "p-value",
                          .limits = {{0, 1}},
                          .keep = plot::Keep::mean}}};
}

}  // namespace

Operation change_operation() {
  return {.name = "change",
          .summary = "Where and when a series of SAR scenes changed",
          .example = "gpuproc change jan.tif feb.tif mar.tif --out changes.tif --looks 2x2",
          .inputs = Operation::InputCount::several,
          .make_task = std::make_unique<ChangeTask>,
          .pictures = pictures()};
}

}  // namespace gpuproc::polsar
