#include "ops/pulsed/cleaning/cleaning_stage.hpp"

#include <cmath>

#include "core/log.hpp"
#include "ops/pulsed/cleaning/advice.hpp"
#include "ops/pulsed/inputs/echo_layout.hpp"

namespace gpuproc {
namespace {

Attributes check_calibration(PassContext& job) {
  const SourcePtr kelvin = job.output().open("system_temperature");
  Index unknown = 0;
  for_each_value(*kelvin, [&unknown](double value) { unknown += std::isnan(value) ? 1 : 0; });
  if (unknown > 0) {
    log::warning(
        "{} of {} periods have no more power in --cal-window than in --noise-window; their system "
        "temperature is NaN",
        unknown, element_count(kelvin->shape()));
  }
  return {};
}

}  // namespace

void CleaningStage::open(PulseTrain& train, Index period, Input& input) {
  options_.apply_to(train, options_.rx_mask.empty()
                               ? nullptr
                               : require_array(input, "rx-mask", options_.rx_mask));
  train_ = train;
  period_ = period;
}

void CleaningStage::add_passes(std::vector<Pass>& passes) const {
  passes.push_back({"look at the echo", Pass::When::before_rows, true, [this](PassContext& job) {
                      if (train_) advise_on_cleaning(*train_, options_, period_, sum_, job.pool());
                      return Attributes();
                    }});
  if (options_.cal_window) {
    passes.push_back({.name = "check calibration", .run = check_calibration});
  }
}

}  // namespace gpuproc
