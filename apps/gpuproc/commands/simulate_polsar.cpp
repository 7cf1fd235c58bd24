#include "apps/gpuproc/job.hpp"
#include "apps/gpuproc/values.hpp"
#include "ops/simulate/polsar.hpp"

namespace gpuproc::polsar {
namespace {

class SimulatePolsar final : public Tool {
 public:
  void declare(Arguments& arguments) override {
    arguments.value("--shape", "ROWSxCOLUMNS", shape_, values::extent, "Default 600x800");
    arguments.value("--seed", "N", seed_, values::position, "Default 0");
    options_.declare_output(arguments);
  }

  int run() override {
    constexpr Index kMostPixels = Index{1} << 48;
    if (capped_product(shape_.rows, shape_.columns) > kMostPixels) {
      throw UsageError("--shape: the limit is {} pixels", kMostPixels);
    }
    run_generator("simulate polsar", make_simulated_scene(shape_, seed_), options_);
    return 0;
  }

 private:
  Extent shape_{600, 800};
  Index seed_ = 0;
  JobOptions options_;
};

const Registration kSimulatePolsar(
    {.name = "simulate polsar",
     .summary = "Make a quad-pol scene with surface, double-bounce and volume regions",
     .example = "gpuproc simulate polsar scene.h5 --shape 2000x3000",
     .tool = std::make_unique<SimulatePolsar>});

}  // namespace
}  // namespace gpuproc::polsar
