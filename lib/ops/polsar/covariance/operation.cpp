#include "ops/polsar/covariance/covariance.hpp"

#include "ops/polsar/inputs/scene_options.hpp"
#include "ops/polsar/matrices/pictures.hpp"

namespace gpuproc::polsar {
namespace {

class CovarianceTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    table.choice<MatrixFormat>(
        "format", format_,
        {{"full", MatrixFormat::full},
         {"planes", MatrixFormat::planes},
         {"polsarpro", MatrixFormat::real_planes}},
        "Default full: (rows, columns, n, n). planes: the upper triangle, half the size");
    scene_.declare(table);
  }

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    const Scene scene = scene_.open(inputs.only());
    return make_covariance(scene, scene_.averaging_for(scene, MatrixKind::c3), format_);
  }

  [[nodiscard]] const Format& file_format() const override {
    return format_ == MatrixFormat::real_planes ? formats::kPolsarpro : formats::kHdf5;
  }

 private:
  SceneOptions scene_;
  MatrixFormat format_ = MatrixFormat::full;
};

}  // namespace

Operation covariance_operation() {
  return {.name = "covariance",
          .summary = "Polarimetric covariance matrices of a SAR scene",
          .example = "gpuproc covariance scene.h5 c3.h5 --looks 6x4",
          .make_task = std::make_unique<CovarianceTask>,
          .pictures = matrix_pictures()};
}

}  // namespace gpuproc::polsar
