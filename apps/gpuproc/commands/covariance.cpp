#include "ops/covariance/covariance.hpp"

#include "apps/gpuproc/polsar/scene_processor.hpp"
#include "apps/gpuproc/values.hpp"
#include "ops/polsar/checks.hpp"

namespace gpuproc::polsar {
namespace {

class CovarianceCommand final : public SceneProcessor {
 public:
  void declare(Arguments& arguments) override {
    arguments.value(
        "--format", "full|planes|polsarpro", format_,
        values::one_of<MatrixFormat>({{"full", MatrixFormat::full},
                                      {"planes", MatrixFormat::planes},
                                      {"polsarpro", MatrixFormat::real_planes}}),
        "Default full: (rows, columns, n, n). planes: the upper triangle, half the size");
    declare_scene(arguments);
  }

  std::unique_ptr<Operation> open(Inputs& inputs) override {
    const Scene scene = open_scene(inputs);
    return make_covariance(scene, averaging_for(scene, MatrixKind::c3), format_);
  }

  [[nodiscard]] bool writes_directory() const override {
    return format_ == MatrixFormat::real_planes;
  }

 private:
  MatrixFormat format_ = MatrixFormat::full;
};

const Registration kCovariance({.name = "covariance",
                                .summary = "Polarimetric covariance matrices of a SAR scene",
                                .example = "gpuproc covariance scene.h5 c3.h5 --looks 6x4",
                                .processor = std::make_unique<CovarianceCommand>,
                                .checks = covariance_checks,
                                .describe = describe_scene});

}  // namespace
}  // namespace gpuproc::polsar
