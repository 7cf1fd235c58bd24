#include "apps/gpuproc/pulsed_options.hpp"

#include <cmath>

#include "apps/gpuproc/values.hpp"
#include "core/log.hpp"
#include "io/digital_rf/recording.hpp"

namespace gpuproc {
namespace {

constexpr ReadOptions kSamples{.complex_pairs = true, .partly = true};

Range closed_range(const std::string& text) {
  const Range range = values::range(text);
  if (range.end == kHuge) throw UsageError("'{}' has no end", text);
  return range;
}

bool is_sequence(const std::string& text) {
  return text.find(':') != std::string::npos && text.find('/') == std::string::npos;
}

bool names_a_file(const std::string& location) { return location.find(":/") != std::string::npos; }

void require_other_file(const Inputs& inputs, const char* flag, const std::string& location,
                        const char* alternative) {
  if (names_a_file(location)) return;
  const std::string message =
      fmt::format("{} is a Digital RF recording, which holds only samples; pass {} FILE.h5:/path{}",
                  inputs.path().string(), flag, alternative);
  throw Error(Fault::input, message);
}

/// Files often hold 0 or NaN for a frequency that their writer did not know.
std::optional<double> stored_frequency(Inputs& inputs, const char* name, const char* flag) {
  const std::optional<double> hertz = inputs.scalar(name, flag);
  if (hertz && !(std::isfinite(*hertz) && *hertz > 0)) {
    log::warning("{}: {} is {}, which is no frequency, and is ignored; pass {}",
                 inputs.path().string(), name, *hertz, flag);
    return std::nullopt;
  }
  return hertz;
}

}  // namespace

void PulsedOptions::declare(Arguments& arguments) {
  arguments.section("Pulses");
  arguments.text("--echo", "DATASET|CHANNEL[:SUB]", echo_,
                 "Received samples, (M) or (pulses, M); default echo, or the only channel");
  arguments.text("--tx", "DATASET|CHANNEL[:SUB]", tx_,
                 "Transmitted samples, (N) or (pulses, N); default tx");
  arguments.text("--ranges", "DATASET|A:B[:STEP]", ranges_, "Range gates; default ranges");
  arguments.value("--sr", "X", samples_per_unit_, values::positive_real,
                  "Samples per range unit; default: sr in the file");
  arguments.value("--sample-rate", "HZ", sample_rate_, values::positive_real,
                  "Default: sample_rate in the file");
  arguments.value("--carrier", "HZ", carrier_, values::positive_real,
                  "Default: carrier in the file");
  arguments.value("--pulses", "A:B", schedule_.pulses, values::range, "Only these pulses");
  arguments.section("Streams");
  arguments.value("--ipp", "L", schedule_.period, values::count,
                  "A pulse starts every L samples; or, rows of a 2-D echo are L apart");
  arguments.value("--first", "S", schedule_.first, values::position,
                  "With --ipp, the sample at which pulse 0 starts; default 0");
  arguments.text("--pulse-starts", "DATASET", pulse_starts_,
                 "The sample at which each pulse starts");
  arguments.exclude_each_other("--pulse-starts", "--ipp");
  arguments.exclude_each_other("--pulse-starts", "--first");
  arguments.value("--tx-window", "A:B", schedule_.tx_window, closed_range,
                  "tx is these samples of each pulse, and delays count from A");
  arguments.value("--start", "UTC", start_, digital_rf::parse_utc,
                  "Digital RF: pulses from this time on, such as 2019-08-29T19:08:20.5");
  arguments.value("--end", "UTC", end_, digital_rf::parse_utc,
                  "Digital RF: pulses that start before this time");
}

Gates PulsedOptions::open_gates(Inputs& inputs, std::optional<double> sr) const {
  if (!sr) {
    throw InputError("{} has no dataset or attribute 'sr' (samples per range unit); pass --sr",
                     inputs.path().string());
  }
  if (is_sequence(ranges_)) {
    return make_gates(values::sequence(ranges_, kMostGates), *sr, "--ranges " + ranges_);
  }
  const SourcePtr ranges = inputs.require({"ranges", "--ranges", ranges_});
  return make_gates(read_real_vector(*ranges, kMostGates), *sr, ranges->name());
}

Schedule PulsedOptions::open_schedule(Inputs& inputs) const {
  Schedule schedule = schedule_;
  if (!pulse_starts_.empty()) {
    schedule.starts = inputs.require({"pulse_starts", "--pulse-starts", pulse_starts_});
  }
  return schedule;
}

PulseTrain PulsedOptions::open_file(Inputs& inputs) const {
  SourcePtr echo = inputs.require({"echo", "--echo", echo_, kSamples});
  if (start_ || end_) {
    throw UsageError(
        "--start and --end need the clock of a Digital RF recording; for {}, use "
        "--pulses",
        inputs.path().string());
  }
  SourcePtr tx =
      schedule_.tx_window && tx_.empty() ? echo : inputs.require({"tx", "--tx", tx_, kSamples});
  Gates gates =
      open_gates(inputs, samples_per_unit_ ? samples_per_unit_ : inputs.scalar("sr", "--sr"));
  PulseTrain train =
      make_train(std::move(echo), std::move(tx), std::move(gates), open_schedule(inputs));
  if (!sample_rate_) train.sample_rate = stored_frequency(inputs, "sample_rate", "--sample-rate");
  if (!carrier_) train.carrier = stored_frequency(inputs, "carrier", "--carrier");
  return train;
}

PulseTrain PulsedOptions::open_recording(Inputs& inputs) const {
  digital_rf::Recording recording(inputs);
  const digital_rf::Signal echo = recording.find(echo_, "--echo");
  const digital_rf::Clock clock = echo.channel->clock();
  const Range bounds = echo.channel->bounds();

  SourcePtr tx;
  if (schedule_.tx_window && !names_a_file(tx_)) {
    tx = (tx_.empty() ? echo : recording.find(tx_, "--tx")).source_aligned_with(*echo.channel);
  } else {
    require_other_file(inputs, "--tx", tx_, ", or --tx-window A:B");
    tx = inputs.require({"tx", "--tx", tx_, kSamples});
  }
  if (!is_sequence(ranges_)) require_other_file(inputs, "--ranges", ranges_, ", or --ranges A:B");
  if (!pulse_starts_.empty()) {
    require_other_file(inputs, "--pulse-starts", pulse_starts_, ", or --ipp L");
  }
  Gates gates = open_gates(inputs, samples_per_unit_);

  Schedule schedule = open_schedule(inputs);
  if (start_ || end_) {
    schedule.interval = {start_ ? clock.first_sample_from(*start_) - bounds.begin : 0,
                         end_ ? clock.first_sample_from(*end_) - bounds.begin : kHuge};
    if (intersect(*schedule.interval, {0, bounds.size()}).empty()) {
      throw UsageError("--start and --end leave nothing of {}, which runs from {} to {} UTC",
                       echo.channel->path().string(), clock.utc(bounds.begin),
                       clock.utc(bounds.end));
    }
  }
  schedule.next_recorded_sample = [channel = echo.channel, bounds](Index sample) {
    return channel->next_recorded(bounds.begin + sample) - bounds.begin;
  };
  PulseTrain train = make_train(echo.source_aligned_with(*echo.channel), std::move(tx),
                                std::move(gates), schedule);
  train.sample_rate = clock.rate();
  const Index into_pulse = schedule.tx_window ? schedule.tx_window->begin : 0;
  train.epoch = clock.utc(bounds.begin + train.echo_start(0) - into_pulse);
  return train;
}

PulseTrain PulsedOptions::open(Inputs& inputs) const {
  std::error_code unknown;
  PulseTrain train = std::filesystem::is_directory(inputs.path(), unknown) ? open_recording(inputs)
                                                                           : open_file(inputs);
  if (sample_rate_) train.sample_rate = sample_rate_;
  if (carrier_) train.carrier = carrier_;
  return train;
}

}  // namespace gpuproc
