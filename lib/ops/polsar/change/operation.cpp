#include "ops/polsar/change/change.hpp"

#include <cmath>

#include "ops/polsar/inputs/scene_options.hpp"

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
    table.value("enl", "L", enl_, values::positive_real,
                "The inputs' own number of looks; required unless they record it");
    declare_map_format(table, format_);
    scene_.declare(table, SceneOptions::Filters::linear);
  }

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    if (inputs.all().size() < 2) throw UsageError("change takes two or more dates, in order");
    const SceneOptions asked = scene_;
    std::vector<Scene> dates;
    Averaging averaging;
    double looks = HUGE_VAL;
    for (Input& input : inputs.all()) {
      SceneOptions options = asked;
      const Scene& scene = dates.emplace_back(in_usual_order(options.open(input)));
      Averaging own = options.averaging_for(scene, MatrixKind::c3, MatrixKind::c3);
      if (own.kind == MatrixKind::c4)
        throw UsageError(About{"matrix"}, "change does not take C4; pass --matrix C3 or T3");
      if (own.kind == MatrixKind::t3)
        own.kind = MatrixKind::c3;  // The test is the same in any basis.
      if (dates.size() == 1) {
        scene_ = options;
        averaging = own;
      }
      require_alike(inputs.all().front().path(), dates.front(), averaging.kind, input.path(), scene,
                    own.kind);
      looks = std::min(looks, looks_of(scene, input.path()));
    }
    enl_ = looks;
    test_.looks = looks * static_cast<double>(averaging.looks.rows) *
                  static_cast<double>(averaging.looks.columns) * averaging.window_pixels();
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

  [[nodiscard]] double looks_of(const Scene& scene, const std::string& name) const {
    if (enl_) return *enl_;
    if (!scene.matrices) return 1;
    if (scene.matrices->records_looks && scene.matrices->filter.empty())
      return scene.matrices->looks;
    throw UsageError(About{"enl"}, "{} {}, so give its equivalent number of looks with --enl", name,
                     scene.matrices->filter.empty() ? "does not record its looks" : "was filtered");
  }

  SceneOptions scene_;
  ChangeTest test_;
  std::optional<double> enl_;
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
  return {
      .name = "change",
      .summary = "Where and when a series of SAR scenes changed",
      .example = "gpuproc change jan.tif feb.tif mar.tif --out changes.tif --enl 4.4 --looks 2x2",
      .inputs = Operation::InputCount::several,
      .make_task = std::make_unique<ChangeTask>,
      .pictures = pictures()};
}

}  // namespace gpuproc::polsar
