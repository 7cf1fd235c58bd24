#include "ops/pulsed/periods/period_task.hpp"

#include <cmath>

#include "core/log.hpp"

namespace gpuproc {

Attributes count_pulses(PassContext& job) {
  WrittenOutput& output = job.output();
  Index used = 0;
  for_each_value(*output.open("pulses"),
                 [&used](double count) { used += static_cast<Index>(count); });
  const auto scheduled =
      static_cast<Index>(recorded_number(output.attributes("pulses"), "scheduled"));
  constexpr const char* kCause = "a gap, a non-finite sample, or a tx or an echo of zeros";
  if (used == 0) {
    throw InputError(
        "{} has no valid pulse: each of its {} has {}; check --ranges, the tx and any --rx-window "
        "or --rx-mask",
        text_in(output.attributes("/"), "input").value_or("the input"), scheduled, kCause);
  }
  if (used < scheduled) {
    log::warning("left out {} of {} pulses for {}", scheduled - used, scheduled, kCause);
  }
  return {{"pulses_used", used}, {"pulses_left_out", scheduled - used}};
}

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

}  // namespace gpuproc
