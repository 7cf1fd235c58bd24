#include "ops/pulsed/periods/period_task.hpp"

#include <cmath>

#include "core/log.hpp"

namespace gpuproc {

void require_known_times(const PulseTrain& train, Index period, PulseSum sum) {
  const bool is_coherent = sum == PulseSum::coherent && period > 1;
  if (train.period_is_assumed && is_coherent && train.sample_rate) {
    throw UsageError(About{"ipp"},
                     "velocities and frequencies across pulses rest on the time between the rows "
                     "of {}, which nothing gives; pass --ipp or --prf. If the rows follow each "
                     "other without a pause, that is --ipp {}",
                     train.echo.name(), train.echo.length());
  }
  if (train.period_is_assumed && period < train.pulse_count && train.sample_rate) {
    log::info("/time takes the rows to follow each other without a pause (see --ipp)");
  }
  const Index last_begin = (train.pulse_count - 1) / period * period;
  if (train.first_after_jump && (is_coherent || last_begin >= *train.first_after_jump)) {
    throw InputError(
        "{}: time jumps by an unknown amount before pulse {}, so {}; take one side with --pulses",
        train.echo.name(), train.first_pulse() + *train.first_after_jump,
        is_coherent ? "the pulses' times are not known" : "the later periods have no known time");
  }
}

Attributes count_pulses(PassContext& job) {
  WrittenOutput& output = job.output();
  Index used = 0;
  const SourcePtr counts = output.open("pulses");
  for_each_value(*counts, [&used](double count) { used += static_cast<Index>(count); });
  const Index channels = counts->shape().size() > 1 ? counts->shape()[1] : 1;
  const Index scheduled =
      channels * static_cast<Index>(recorded_number(output.attributes("pulses"), "scheduled"));
  constexpr const char* kCause = "a gap, a non-finite sample, or a tx or an echo of zeros";
  if (used == 0) {
    throw InputError(
        "{} has no valid pulse: each of its {} has {}; check --ranges, the tx and any --rx-window "
        "or --rx-mask",
        text_in(output.attributes("/"), "input").value_or("the input"), scheduled, kCause);
  }
  if (used < scheduled) {
    log::warning("left out {} of {} pulses{} for {}", scheduled - used, scheduled,
                 channels > 1 ? " of all channels" : "", kCause);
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
