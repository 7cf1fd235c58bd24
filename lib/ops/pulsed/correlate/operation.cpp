#include "ops/pulsed/correlate/correlate.hpp"

#include "ops/pulsed/inputs/pulsed_options.hpp"
#include "ops/pulsed/periods/by_channel.hpp"

namespace gpuproc {
namespace {

class CorrelateTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    table.flag("conj", options_.conjugate, "Multiply by the conjugate of tx");
    pulses_.declare(table);
  }

  std::unique_ptr<Computation> open(Inputs& inputs) override {
    return by_channel(pulses_.open(inputs.only()),
                      [this](const PulseTrain& train) { return make_correlate(train, options_); });
  }

 private:
  PulsedOptions pulses_;
  CorrelateOptions options_;
};

plot::Hints product_pictures() {
  return {.pictures = {{.needs = {"S"}, .content = plot::SingleDataset{"S"}}},
          .quantities = {{.dataset = "S",
                          .title = "Echo times code",
                          .label = "|S|²",
                          .decibels = true,
                          .form = plot::Quantity::Form::map,
                          .row_axis = "ranges",
                          .column_axis = "sample",
                          .layer = "pulse"}},
          .axes = {{"ranges", "Range gate"}, {"sample", "Sample of the code"}}};
}

}  // namespace

Operation correlate_operation() {
  return {.name = "correlate",
          .summary = "Multiply each range gate's echo by the transmitted code",
          .example = "gpuproc correlate echo.h5 s.h5 --conj",
          .main_options = {"ranges", "tx", "conj", "pulses", "png"},
          .make_task = std::make_unique<CorrelateTask>,
          .pictures = product_pictures()};
}

}  // namespace gpuproc
