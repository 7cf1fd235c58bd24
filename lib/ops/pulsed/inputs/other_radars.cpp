#include "core/log.hpp"
#include "ops/pulsed/inputs/gate_runs.hpp"
#include "ops/pulsed/inputs/pulsed_options.hpp"

/// How PulsedOptions makes a train of an FMCW radar's sweeps, or of a passive radar's batches.
namespace gpuproc {

void PulsedOptions::declare_other_radars(OptionTable& table) {
  sweeps_.declare(table);
  passive_.declare(table);
}

PulseTrain PulsedOptions::open_sweeps(Input& input) {
  if (input.is_directory()) {
    throw UsageError(
        About{"sweep-rate"},
        "--sweep-rate takes sweeps from an array or a file of samples, which {} is not",
        input.path().string());
  }
  // A sweep is read as the window of one gate, under a code that is as long as the sweep.
  const std::string typed = std::exchange(ranges_, "0:1");
  sweep_.emplace();
  PulseTrain train = open_pulses(input);
  require_sample_rate(input, train.sample_rate, "the ranges of sweeps need");
  if (!train.carrier) {
    throw InputError("{} gives no carrier; pass --carrier with the frequency in a sweep's middle",
                     input.path().string());
  }
  train.sweep = sweep_;
  train.gates = open_sweep_gates(train, typed);
  return train;
}

Gates PulsedOptions::open_sweep_gates(const PulseTrain& train, std::string typed) {
  const Index all = gates_in(train.sweep.value(), train.echo);
  if (typed.empty()) typed = fmt::format("0:{}", all);
  if (!GateRuns::are_typed(typed)) {
    throw UsageError(About{"ranges"}, "the gates of sweeps are typed, as A:B or A:Bkm");
  }
  const GateRuns runs(typed);
  ranges_ = runs.text();
  samples_per_unit_ = 1;
  const double metres = train.range_at(1) - train.range_at(0);
  Gates gates = runs.in_kilometres()
                    ? runs.at_sample_rate(kSpeedOfLight / (2 * metres), train.range_offset)
                    : runs.in_units_of(1);
  if (std::ranges::max(gates.delays) < all) return gates;
  throw UsageError(About{"ranges"}, "the sweeps have the gates 0:{}, which reach to {:.6g} m", all,
                   train.range_at(static_cast<double>(all - 1)));
}

PulseTrain PulsedOptions::open_batches(Input& input, Index samples, Index lead) {
  const std::optional<Index> channel = parse_integer(passive_.reference);
  if (channel) layout_.channels.leave_out(values::position(passive_.reference));
  if (!channel) tx_ = passive_.reference;
  schedule_.period = {samples};
  schedule_.tx_window = {0, samples};
  schedule_.tx_lead = lead;
  schedule_.first = std::max<Index>(lead, 0);
  PulseTrain train = open_pulses(input);
  if (!train.places.is_stream || train.echo_holds_tx) {
    throw UsageError(
        About{"reference"}, "--reference needs a stream of each of two receivers, but {} is {}",
        train.echo.description(), train.echo_holds_tx ? "the reference itself" : "in rows");
  }
  train.tx_follows_echo = false;
  train.is_bistatic = true;
  // The record has only the options that the user may give.
  if (!channel) passive_.reference = tx_;
  tx_.clear();
  schedule_.tx_window.reset();
  return train;
}

PulseTrain PulsedOptions::open_batches(Input& input) {
  // The batches depend on the carrier and on the offset, which only a train can give.
  const PulseTrain trial = [&] {
    constexpr Index kTrialBatch = 16;
    const log::Scope silence(nullptr);
    PulsedOptions copy = *this;
    copy.schedule_.pulses.reset();
    PulseTrain train = copy.open_batches(input, kTrialBatch, 0);
    train.sample_rate = copy.require_sample_rate(input, train.sample_rate, "--reference needs");
    return train;
  }();
  std::optional<Index> given;
  if (prf_) given = std::max<Index>(1, std::llround(trial.sample_rate.value() / *prf_));
  if (schedule_.period) given = schedule_.period->whole;
  prf_.reset();
  const PassiveOptions::Batches batches = passive_.complete(trial, given);
  PulseTrain train = open_batches(input, batches.samples, passive_.offset.value_or(0));
  train.dwell = batches.in_dwell;
  return train;
}

}  // namespace gpuproc
