#include "ops/polsar/covariance/covariance.hpp"

#include "ops/polsar/inputs/scene_options.hpp"
#include "ops/polsar/matrices/pictures.hpp"

namespace gpuproc::polsar {
namespace {

class CovarianceTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    using enum MatrixFormat;
    table.choice<Storage>("format", storage_,
                          {{"full", {full, &formats::kHdf5}},
                           {"planes", {planes, &formats::kHdf5}},
                           {"polsarpro", {real_planes, &formats::kPolsarpro}},
                           {"geotiff", {real_planes, &formats::kGeoTiff}}},
                          "full is (row, column, n, n), and planes the upper triangle, at half the "
                          "size; default full, or geotiff if OUT ends in .tif");
    scene_.declare(table);
    scene_.declare_finishing(table);
  }

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    const Scene scene = scene_.open(inputs.only());
    const Averaging averaging = scene_.averaging_for(scene, MatrixKind::c3);
    auto& [arrays, file] = storage_;
    if (is_diagonal(averaging.kind) && arrays == MatrixFormat::full) arrays = MatrixFormat::planes;
    if (averaging.decibels && (arrays == MatrixFormat::full || file == &formats::kPolsarpro)) {
      throw UsageError(About{"db"},
                       "--db converts the planes on the diagonal; pass --format planes or geotiff");
    }
    return make_covariance(scene, averaging, arrays);
  }

  [[nodiscard]] const Format& file_format() const override { return *storage_.second; }

 private:
  using Storage = std::pair<MatrixFormat, const Format*>;

  SceneOptions scene_;
  Storage storage_{MatrixFormat::full, &formats::kHdf5};
};

}  // namespace

Operation covariance_operation() {
  return {.name = "covariance",
          .summary = "Polarimetric covariance matrices of a SAR scene",
          .example = "gpuproc covariance scene.h5 c3.h5 --looks 6x4",
          .main_options = {"matrix", "looks", "boxcar", "refined-lee", "nonlocal", "format", "png"},
          .unlisted_options = unlisted_for_scenes(),
          .make_task = std::make_unique<CovarianceTask>,
          .pictures = matrix_pictures()};
}

}  // namespace gpuproc::polsar
