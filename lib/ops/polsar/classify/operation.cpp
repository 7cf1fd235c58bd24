#include "ops/polsar/classify/classify.hpp"

#include "ops/polsar/classify/class_key.hpp"
#include "ops/polsar/inputs/scene_options.hpp"

namespace gpuproc::polsar {
namespace {

class ClassifyTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    table.value("iterations", "N", iterations_, values::count,
                "Wishart iterations for the 8 classes, and again for the 16; default 10");
    table
        .path("scratch", "DIR", scratch_,
              "The folder for a temporary file of 37 bytes per pixel; default TMPDIR or /var/tmp")
        .affects_values = false;
    declare_map_format(table, format_);
    scene_.declare(table);
    scene_.declare_deorient(table);
    Option& matrix = *table.find("matrix");
    matrix.placeholder = "C3|T3";
    matrix.help = "Turn four channels or a C4 into this matrix";
    table.find("planes")->help = "What the bands hold, in order, as in HH,HV,VH,VV";
    table.find("channels")->help = "The channels that a stored matrix was made of, as in HH,HV,VV";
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
          [&job](const Computation& round, Sink& sink) { job.run(round, sink); },
          job.spare_gpu_memory(classifier_.value().store_bytes()));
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

plot::Hints class_pictures() {
  const plot::ClassMap eight{"class8", "Wishart classes from entropy and alpha", class_key(8)};
  const plot::ClassMap sixteen{"class16", "Wishart classes from entropy, anisotropy and alpha",
                               class_key(16)};
  return {.pictures = {{"class8", {"class8"}, eight}, {"class16", {"class16"}, sixteen}}};
}

}  // namespace

Operation classify_operation() {
  return {.name = "classify",
          .summary = "Unsupervised Wishart classes of a quad-pol SAR scene",
          .example = "gpuproc classify scene.h5 classes.h5 --boxcar 5",
          .main_options = {"looks", "boxcar", "refined-lee", "iterations", "format", "png"},
          .unlisted_options = unlisted_for_scenes({"rh", "rv", "lh", "lv", "input-scale", "shard"}),
          .make_task = std::make_unique<ClassifyTask>,
          .pictures = class_pictures()};
}

}  // namespace gpuproc::polsar
