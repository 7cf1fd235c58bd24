#include "ops/polsar/classify/classify.hpp"

#include "ops/polsar/inputs/scene_options.hpp"

namespace gpuproc::polsar {
namespace {

class ClassifyTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    table.value("iterations", "N", iterations_, values::count,
                "Rounds for each set of classes; default 10");
    table
        .path("scratch", "DIR", scratch_,
              "Holds 37 bytes a pixel meanwhile; default TMPDIR or /var/tmp")
        .affects_values = false;
    declare_map_format(table, format_);
    scene_.declare(table);
    scene_.declare_deorient(table);
  }

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    const Scene scene = scene_.open(inputs.only());
    Averaging averaging = scene_.averaging_for(scene, MatrixKind::t3, MatrixKind::t3);
    if (averaging.kind != MatrixKind::c3 && averaging.kind != MatrixKind::t3) {
      throw UsageError("classify needs quad-pol C3 or T3, but this is {}",
                       to_string(averaging.kind));
    }
    averaging.kind = MatrixKind::t3;
    scene_.average_single_looks(scene, averaging);
    return classifier_.emplace(scene, averaging, scratch_).labelling();
  }

  std::vector<Pass> passes() override {
    const auto learn = [this](PassContext& job) {
      classifier_.value().require_memory(job);
      classifier_.value().learn(
          iterations_, job.pool(),
          [&job](const Computation& round, Sink& sink) { job.run(round, sink); });
      return classifier_.value().counts();
    };
    const auto write = [this](PassContext& job) {
      classifier_.value().write_classes(job.output());
      return Attributes();
    };
    std::vector<Pass> all{{"find the classes", Pass::When::before_rows, true, learn}};
    if (format_ == &formats::kHdf5)
      all.push_back({"class means", Pass::When::after_rows, true, write});
    return all;
  }

  [[nodiscard]] const Format& file_format() const override { return *format_; }

 private:
  SceneOptions scene_;
  Index iterations_ = 10;
  std::string scratch_;
  const Format* format_ = &formats::kHdf5;
  std::optional<Classifier> classifier_;
};

/// Hues are those of a Pauli image. A class is named after its seed, from which it may move away.
plot::Hints pictures() {
  using Class = plot::ClassMap::Class;
  const std::vector<Class> seeds{
      {"double bounce", {0.8, 0.1, 0.1}},   {"dipole", {0.85, 0.75, 0.1}},
      {"smooth surface", {0.1, 0.2, 0.65}}, {"multiple", {0.9, 0.45, 0.1}},
      {"vegetation", {0.35, 0.7, 0.2}},     {"rough surface", {0.15, 0.6, 0.8}},
      {"random multiple", {0.6, 0.2, 0.6}}, {"random volume", {0.05, 0.38, 0.15}}};
  plot::ClassMap eight{
      "class8", "Wishart classes from entropy and alpha", {{"No data", {0.6, 0.6, 0.6}}}};
  plot::ClassMap sixteen{"class16", "Wishart classes from entropy, anisotropy and alpha",
                         eight.classes};
  for (const Class& seed : seeds) {
    eight.classes.push_back(
        {fmt::format("{} (seed: {})", eight.classes.size(), seed.meaning), seed.colour});
    sixteen.classes.push_back({std::to_string(sixteen.classes.size()), seed.colour});
  }
  for (Class paler : seeds) {
    for (double& primary : paler.colour) primary = 0.55 + 0.45 * primary;
    sixteen.classes.push_back({std::to_string(sixteen.classes.size()), paler.colour});
  }
  return {.pictures = {{"class8", {"class8"}, eight}, {"class16", {"class16"}, sixteen}}};
}

}  // namespace

Operation classify_operation() {
  return {.name = "classify",
          .summary = "Unsupervised Wishart classes of a quad-pol SAR scene",
          .example = "gpuproc classify scene.h5 classes.h5 --boxcar 5",
          .make_task = std::make_unique<ClassifyTask>,
          .pictures = pictures()};
}

}  // namespace gpuproc::polsar
