#include "ops/polsar/simulate/speckle.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "ops/polsar/simulate/coherent_stack.hpp"

namespace gpuproc::polsar {
namespace {

Oversampling oversampling_of(const std::string& text) {
  const std::vector<std::string> sides = split(lower_case(text), 'x');
  if (sides.empty() || sides.size() > 2) throw UsageError("'{}' is not F or ROWSxCOLUMNS", text);
  const Oversampling factors{values::real(sides.front()), values::real(sides.back())};
  if (std::min(factors.rows, factors.columns) < 1 || std::max(factors.rows, factors.columns) > 8) {
    throw UsageError("the factors must be 1 to 8, not {}", text);
  }
  return factors;
}

double texture_of(const std::string& text) {
  const double shape = values::real(text);
  if (shape < 0.1 || shape > 1e6) throw UsageError("the shape must be 0.1 to 1e6, not {}", text);
  return shape;
}

Index stack_dates(const std::string& text) {
  const Index dates = values::count(text);
  if (dates < 2 || dates > 10'000) throw UsageError("a stack has 2 to 10000 dates, not {}", text);
  return dates;
}

class SimulatePolsarTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    table.value("shape", "ROWSxCOLUMNS", shape_, values::extent,
                "The size of the scene; default 600x800");
    table.value("seed", "N", seed_, values::position, "Chooses the speckle; default 0");
    const auto date = [](const std::string& text) {
      return std::min(values::position(text), kHuge);
    };
    table.value("date", "N", date_, date,
                "Make date N of a series, from 0; each date has its own speckle");
    table.value("change-date", "N", change_date_, date,
                "From this date on, part of the volume is a surface; default 1");
    table.add({"oversample", Option::Kind::value, "F|ROWSxCOLUMNS",
               "Pixels for each resolution cell, such as Sentinel-1's 1.49x1.14; default 1",
               [this](const std::string& text) { oversampling_ = oversampling_of(text); },
               [this] {
                 if (!oversampling_) return Json();
                 return Json(fmt::format("{}x{}", oversampling_->rows, oversampling_->columns));
               },
               Option::Type::extent});
    table.value("texture", "SHAPE", texture_, texture_of,
                "Add a gamma texture of this shape, which all dates share; 1 is heavy");
    table
        .value("stack", "N", stack_, stack_dates,
               "Make N coherent dates of VV instead, over ground that sinks")
        .excludes = {"date", "change-date", "oversample", "texture"};
    table.value("subsidence", "METRES", subsidence_, values::real,
                "How far a stack's centre sinks from its first date to its last; default 0.05");
  }

  std::unique_ptr<Computation> open(Inputs& /*inputs*/) override {
    constexpr Index kMostPixels = Index{1} << 48;
    if (capped_product(shape_.rows, shape_.columns) > kMostPixels) {
      throw UsageError(About{"shape"}, "--shape: the limit is {} pixels", kMostPixels);
    }
    if (stack_) {
      if (date_ || change_date_ || oversampling_ || texture_) {
        throw UsageError(About{"stack"},
                         "--stack excludes --date, --change-date, --oversample and --texture");
      }
      subsidence_ = subsidence_.value_or(CoherentStack().subsidence);
      return make_coherent_stack({shape_, seed_, *stack_, *subsidence_});
    }
    if (subsidence_) throw UsageError(About{"subsidence"}, "--subsidence applies only to --stack");
    return make_simulated_scene(
        {shape_, seed_, date_.value_or(0), change_date_.value_or(1), oversampling_, texture_});
  }

 private:
  Extent shape_{600, 800};
  Index seed_ = 0;
  std::optional<Index> date_;
  std::optional<Index> change_date_;
  std::optional<Oversampling> oversampling_;
  std::optional<double> texture_;
  std::optional<Index> stack_;
  std::optional<double> subsidence_;
};

}  // namespace

Operation simulate_polsar_operation() {
  return {.name = "simulate polsar",
          .summary = "Make a quad-pol scene of three kinds of ground, or a coherent stack",
          .example = "gpuproc simulate polsar scene.h5 --shape 2000x3000",
          .inputs = Operation::InputCount::none,
          .make_task = std::make_unique<SimulatePolsarTask>};
}

}  // namespace gpuproc::polsar
