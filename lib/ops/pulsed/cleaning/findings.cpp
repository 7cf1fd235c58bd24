#include "ops/pulsed/cleaning/findings.hpp"

namespace gpuproc {

void FindingsOutput::describe(const CleaningOptions& options, Index rows_per_period,
                              Layout& layout) {
  if (options.outliers) {
    layout.datasets.push_back(
        {"pulses_kept",
         ElementType::int64,
         {"time", "range"},
         {{"long_name", "pulses that are no outliers in the gate"}, {"units", "1"}}});
  }
  const auto add_level = [&](const char* name, const char* meaning, const char* units) {
    layout.datasets.push_back({name,
                               ElementType::float32,
                               {"time"},
                               {{"long_name", meaning}, {"units", units}},
                               rows_per_period});
  };
  if (options.noise_window) {
    add_level("noise_power", "mean power in the noise window", "echo units^2");
  }
  if (options.cal_window) add_level("system_temperature", "system noise temperature", "K");
}

FindingsOutput::FindingsOutput(const CleaningOptions& options, Index gates, Index rows_per_period,
                               Range rows, OutputPacking& output)
    : gates_(gates),
      first_gate_(rows.begin * (gates / rows_per_period)),
      first_period_(divide_up(rows.begin, rows_per_period)) {
  const Range periods{first_period_, divide_up(rows.end, rows_per_period)};
  if (options.outliers) kept_ = output.result<Index>(rows, gates / rows_per_period);
  if (options.noise_window) levels_.push_back(output.result<float>(periods));
  if (options.cal_window) levels_.push_back(output.result<float>(periods));
}

void FindingsOutput::store_kept(View<const Index, 2> kept, Index first_period, Index first_gate,
                                const StepQueue& queue) const {
  if (!kept_) return;
  const View<Index> all = kept_->shaped(kept_->size()).in(queue.memory().output);
  queue.stream().copy(&all[first_period * gates_ + first_gate - first_gate_], kept, kept.bytes());
}

void FindingsOutput::store_levels(const NoiseLevels& levels, Index first_period,
                                  Field<float, 2> staged, StepQueue& queue) const {
  for (Index i = 0; i < length_of(levels_); ++i) {
    const View<float> values = queue.upload_all(
        staged.part({i, i + 1}), i == 0 ? levels.noise_power : levels.system_temperature);
    queue.stream().copy(&levels_[i].in(queue.memory().output)[first_period - first_period_], values,
                        values.bytes());
  }
}

}  // namespace gpuproc
