#pragma once

#include "ops/operation.hpp"
#include "ops/pulsed/cleaning/needed_cleaning.hpp"
#include "ops/pulsed/inputs/pulsed_options.hpp"

namespace gpuproc {

/// Reports how many pulses were used and how many left out. Throws InputError if none was valid.
[[nodiscard]] Attributes count_pulses(PassContext& job);
/// Warns of the periods that have no system temperature.
[[nodiscard]] Attributes check_calibration(PassContext& job);

/// Throws unless all times are known on which periods of so many pulses rest.
void require_known_times(const PulseTrain& train, Index period, PulseSum sum);

/// The Task of an operation that cleans pulses and adds them over periods, as `kSum` says.
template <class Options, PulseSum kSum>
class PeriodTask : public Task {
 public:
  void declare(OptionTable& table) final {
    options_.declare(table);
    pulses_.declare(table);
    declare_more(table);
    cleaning_.declare(table, kSum);
  }

  std::vector<Pass> passes() final {
    std::vector<Pass> all{{.name = "count pulses", .run = count_pulses, .only_judges = true}};
    if (cleaning_.cal_window)
      all.push_back({.name = "check calibration", .run = check_calibration, .only_judges = true});
    std::ranges::move(own_passes(), std::back_inserter(all));
    return all;
  }

 protected:
  virtual void declare_more(OptionTable& /*table*/) {}
  [[nodiscard]] virtual std::vector<Pass> own_passes() = 0;

  /// Applies the cleaning options to `train`, once they have what the echo needs. Its periods will
  /// have `period` pulses.
  void apply_cleaning(PulseTrain& train, Index period, Input& input) {
    require_known_times(train, period, kSum);
    std::string& location = cleaning_.rx_mask;
    const SourcePtr mask = location.empty() ? nullptr : require_array(input, "rx-mask", location);
    cleaning_.apply_to(train, mask);
    // Each sweep loses its own mean.
    for (Index channel = 0; !train.sweep && channel < train.channel_count(); ++channel)
      add_needed_cleaning(cleaning_, train.only(channel), period, kSum, input.pool());
    cleaning_.apply_to(train, mask);
  }

  Options options_;
  PulsedOptions pulses_;
  CleaningOptions cleaning_;
};

}  // namespace gpuproc
