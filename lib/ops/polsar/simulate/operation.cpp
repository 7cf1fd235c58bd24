#include "ops/polsar/simulate/speckle.hpp"

namespace gpuproc::polsar {
namespace {

class SimulatePolsarTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    table.value("shape", "ROWSxCOLUMNS", shape_, values::extent, "Default 600x800");
    table.value("seed", "N", seed_, values::position, "Default 0");
    const auto date = [](const std::string& text) {
      return std::min(values::position(text), kHuge);
    };
    table.value("date", "N", date_, date, "Of a series, from 0; each has speckle of its own");
    table.value("change-date", "N", change_date_, date,
                "From this date on, part of the volume is a surface; default 1");
  }

  std::unique_ptr<Computation> open(Inputs& /*inputs*/) override {
    constexpr Index kMostPixels = Index{1} << 48;
    if (capped_product(shape_.rows, shape_.columns) > kMostPixels) {
      throw UsageError(About{"shape"}, "--shape: the limit is {} pixels", kMostPixels);
    }
    return make_simulated_scene(shape_, seed_, date_.value_or(0), change_date_.value_or(1));
  }

 private:
  Extent shape_{600, 800};
  Index seed_ = 0;
  std::optional<Index> date_;
  std::optional<Index> change_date_;
};

}  // namespace

Operation simulate_polsar_operation() {
  return {.name = "simulate polsar",
          .summary = "Make a quad-pol scene with surface, double-bounce and volume regions",
          .example = "gpuproc simulate polsar scene.h5 --shape 2000x3000",
          .inputs = Operation::InputCount::none,
          .make_task = std::make_unique<SimulatePolsarTask>};
}

}  // namespace gpuproc::polsar
