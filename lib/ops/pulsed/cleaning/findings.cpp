#include "ops/pulsed/cleaning/findings.hpp"

#include <cmath>

#include "core/log.hpp"
#include "ops/pulsed/cleaning/clean_period.hpp"
#include "ops/pulsed/feed/periods.hpp"

namespace gpuproc {

void FindingsOutput::describe(const PulseTrain& train, Index rows_per_period, Layout& layout) {
  if (!train.cleaning) return;
  const CleaningOptions& options = train.cleaning->options;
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

FindingsOutput::FindingsOutput(const PulseTrain& train, Index rows_per_period, Range rows,
                               Packing& output)
    : gates_(length_of(train.gates.delays)),
      gates_per_row_(gates_ / rows_per_period),
      rows_(rows),
      periods_{divide_up(rows.begin, rows_per_period), divide_up(rows.end, rows_per_period)} {
  if (!train.cleaning) return;
  const CleaningOptions& options = train.cleaning->options;
  const Index most_periods = divide_up(rows.size(), rows_per_period);
  if (options.outliers) kept_ = output.add<Index>(capped_product(rows.size(), gates_per_row_));
  if (options.noise_window) levels_.push_back(output.add<float>(most_periods));
  if (options.cal_window) levels_.push_back(output.add<float>(most_periods));
}

void FindingsOutput::store(const Findings& findings, Index period, Range gates,
                           const StepMemory& memory, Stream& stream) const {
  if (kept_) {
    const Index first = period * gates_ + gates.begin - rows_.begin * gates_per_row_;
    stream.copy(kept_->in(memory.output) + first, findings.kept.in(memory.input),
                gates.size() * Index{sizeof(Index)});
  }
  for (Index i = 0; gates.begin == 0 && i < length_of(levels_); ++i) {
    stream.copy(levels_[i].in(memory.output) + (period - periods_.begin),
                findings.levels.in(memory.input) + i, sizeof(float));
  }
}

void FindingsOutput::append_to(std::vector<FinishedBlock>& results) const {
  if (kept_) results.push_back({{length_of(results), rows_, {0, gates_per_row_}}, kept_->offset});
  for (const Field<float> level : levels_) {
    results.push_back({{length_of(results), periods_, {0, 1}}, level.offset});
  }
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
