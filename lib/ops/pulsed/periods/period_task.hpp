#pragma once

#include "ops/operation.hpp"
#include "ops/pulsed/cleaning/advice.hpp"
#include "ops/pulsed/inputs/pulsed_options.hpp"

namespace gpuproc {

/// Reports how many pulses were used and how many left out. Throws InputError if none was valid.
[[nodiscard]] Attributes count_pulses(PassContext& job);
/// Warns of the periods that have no system temperature.
[[nodiscard]] Attributes check_calibration(PassContext& job);

/// The Task of an operation that cleans pulses and adds them over periods, as `kSum` says.
template <class Options, PulseSum kSum>
class PeriodTask : public Task {
 public:
  void declare(OptionTable& table) final {
    options_.declare(table);
    pulses_.declare(table);
    cleaning_.declare(table, kSum);
  }

  std::vector<Pass> passes() final {
    const auto advise = [this](PassContext& job) {
      if (train_) advise_on_cleaning(*train_, cleaning_, period_, kSum, job.pool());
      return Attributes();
    };
    std::vector<Pass> all{{"look at the echo", Pass::When::before_rows, true, advise},
                          {.name = "count pulses", .run = count_pulses}};
    if (cleaning_.cal_window)
      all.push_back({.name = "check calibration", .run = check_calibration});
    std::ranges::move(own_passes(), std::back_inserter(all));
    return all;
  }

 protected:
  [[nodiscard]] virtual std::vector<Pass> own_passes() = 0;

  /// Keeps `train` as the cleaning options leave it. Its periods will have `period` pulses.
  const PulseTrain& keep_cleaned(PulseTrain train, Index period, Input& input) {
    std::string& mask = cleaning_.rx_mask;
    cleaning_.apply_to(train, mask.empty() ? nullptr : require_array(input, "rx-mask", mask));
    period_ = period;
    return train_.emplace(std::move(train));
  }

  Options options_;
  PulsedOptions pulses_;
  CleaningOptions cleaning_;
  std::optional<PulseTrain> train_;

 private:
  Index period_ = 1;
};

}  // namespace gpuproc
