#include <cmath>

#include "core/log.hpp"
#include "io/digital_rf/metadata.hpp"
#include "io/recorded_facts.hpp"
#include "ops/pulsed/inputs/gate_runs.hpp"
#include "ops/pulsed/inputs/pulse_starts.hpp"
#include "ops/pulsed/inputs/pulsed_options.hpp"

namespace gpuproc {
namespace {

void require_other_file(const Input& input, const char* flag, const std::string& location,
                        const char* alternative) {
  if (names_a_file(location)) return;
  const std::string message =
      fmt::format("{} is a Digital RF recording, which holds only samples; pass {} FILE.h5:/path{}",
                  input.path().string(), flag, alternative);
  throw Error(Fault::input, message);
}

Index next_recorded_in_any(const std::vector<digital_rf::Signal>& signals, Index sample) {
  Index next = digital_rf::kLastSample;
  for (const digital_rf::Signal& signal : signals)
    next = std::min(next, signal.channel->next_recorded(sample));
  return next;
}

}  // namespace

std::vector<Index> PulsedOptions::open_starts(Input& input, const digital_rf::Channel* channel,
                                              Range interval) {
  if (channel == nullptr) {
    const auto records = digital_rf::parse_records(pulse_starts_, "");
    if (records && formats::kDigitalMetadata.recognises({records->folder})) {
      throw UsageError(About{"pulse-starts"},
                       "the times of Digital Metadata need the clock of a Digital RF recording, "
                       "which {} is not",
                       input.path().string());
    }
    return read_pulse_starts(input, pulse_starts_);
  }
  const Range bounds = channel->bounds();
  std::vector<Index> starts;
  if (const auto records = digital_rf::parse_records(pulse_starts_, input.path())) {
    starts = digital_rf::record_times(*records, channel->clock(),
                                      {bounds.begin + interval.begin, bounds.begin + interval.end},
                                      kMostListedPulses, *input.context());
  } else {
    require_other_file(input, "--pulse-starts", pulse_starts_,
                       ", a folder of Digital Metadata, or --ipp L");
    starts = read_pulse_starts(input, pulse_starts_);
    if (starts.front() < bounds.size()) return starts;  // Larger ones can only count from 1970.
    const auto first_inside = std::ranges::lower_bound(starts, bounds.begin);
    if (first_inside == starts.end() || *first_inside >= bounds.end) {
      throw InputError(
          "{} runs from sample {} to {}, but {} has the samples {} to {} since 1970, or 0 to {} "
          "from its own beginning",
          pulse_starts_, starts.front(), starts.back(), channel->path().string(), bounds.begin,
          bounds.end - 1, bounds.size() - 1);
    }
  }
  for (Index& start : starts) start -= bounds.begin;
  return starts;
}

void PulsedOptions::anchor_in(const digital_rf::Channel& channel, Schedule& schedule) {
  if (!schedule.period) throw UsageError(About{"first"}, "--first needs --ipp");
  const Index sample = first_->unit == FirstPulse::Unit::sample
                           ? first_->count
                           : channel.clock().sample_nearest(first_->count);
  if (sample >= digital_rf::kLastSample) throw UsageError(About{"first"}, "--first is too late");
  const auto [whole, fraction] = *schedule.period;
  // A whole period gives one spelling for each grid of pulses.
  first_ = {FirstPulse::Unit::sample, fraction == 0 ? sample % whole : sample};
  // The first pulse is the first whose start rounds to a sample of the recording.
  const long double period = static_cast<long double>(whole) + fraction;
  long double start =
      std::fmod(static_cast<long double>(sample - channel.bounds().begin) + 0.5L, period);
  if (start < 0) start += period;
  schedule.first = static_cast<Index>(start);
  schedule.rounding = static_cast<double>(start - std::floor(start));
  if (schedule.first >= channel.bounds().size()) {
    throw UsageError(About{"first"}, "by --first and --ipp, no pulse starts within {}",
                     channel.path().string());
  }
}

std::pair<PulseArray, std::vector<digital_rf::Signal>> PulsedOptions::open_receivers(
    digital_rf::Recording& recording) {
  ChannelOptions& channels = layout_.channels;
  const bool names_one = echo_.find(':') != std::string::npos;
  const bool needs_all = channels.are_several() || channels.reference() ||
                         (channels.are_chosen() && echo_.empty() && recording.has_several());
  if (needs_all && !names_one) {
    if (channels.reference()) channels.take_by_default(channels.reference() == 0 ? 1 : 0);
    std::vector<digital_rf::Signal> all = recording.find_all(echo_, "--echo");
    const SourcePtr stacked = digital_rf::stacked_source(all);
    const Index first = channels.choose_among(length_of(all), stacked->name());
    return {PulseArray(stacked, {EchoAxis::channel, EchoAxis::sample}, {first, first + 1}),
            std::move(all)};
  }
  const digital_rf::Signal echo = recording.find(echo_, "--echo", channels.only_number());
  ChannelOptions own = channels;
  own.take_by_default(echo.subchannel);
  if (own.choose_among(echo.channel->subchannels(), echo.channel->path()) != echo.subchannel ||
      own.are_several()) {
    throw UsageError(About{"channels"}, "--channels and --echo {} name different subchannels",
                     echo_);
  }
  if (channels.are_chosen() || channels.describe_each()) channels = own;
  echo_ = echo.location;
  return {PulseArray(echo.source_aligned_with(*echo.channel)), {echo}};
}

PulseTrain PulsedOptions::open_recording(Input& input) {
  digital_rf::Recording recording(input);
  if (layout_.has_axes()) {
    throw UsageError(About{"axes"},
                     "{} is a Digital RF recording, whose channels are streams; it takes no --axes",
                     input.path().string());
  }
  const auto [samples, heard] = open_receivers(recording);
  const digital_rf::Signal& echo = heard.front();
  const digital_rf::Clock clock = echo.channel->clock();
  const Range bounds = echo.channel->bounds();

  std::optional<PulseArray> tx = unit_code();
  std::optional<digital_rf::Signal> sent;
  if (!tx_pulses_.empty()) tx = open_tx_pulses(input);
  if (const std::optional<Index> channel = layout_.channels.reference()) {
    tx = samples.with_channels({*channel, *channel + 1});
  } else if (schedule_.tx_window && tx_.empty() && samples.has(EchoAxis::channel)) {
    tx = samples;
  } else if (schedule_.tx_window && !names_a_file(tx_)) {
    sent = tx_.empty() ? echo : recording.find(tx_, "--tx");
    tx_ = sent->location;
    tx = tx_ == echo_ ? samples : PulseArray(sent->source_aligned_with(*echo.channel));
  } else if (!tx) {
    require_other_file(input, "--tx", tx_, ", or --tx-window A:B");
    tx = PulseArray(layout_.open_tx(input, tx_));
    require_rate_of_echo(*input.opened().back().first, clock.rate());
    const auto stream = captures_of(*tx, input, tx_, clock.rate());
    if (stream && schedule_.tx_window) {
      const long double start = 1e9L * bounds.begin * clock.denominator / clock.numerator;
      tx = tx->with_other_length(stream->aligned_with({start, true, clock.rate(), bounds.size()}));
    }
  }
  if (!GateRuns::are_typed(ranges_))
    require_other_file(input, "--ranges", ranges_, ", or --ranges A:B");
  Gates gates = open_gates(input, clock.rate());

  Schedule schedule = open_schedule(input, echo.channel.get());
  if (is_anchored()) {
    anchor_in(*echo.channel, schedule);
  } else if (start_ && schedule.period) {
    log::warning(
        "pulses are counted from the recording's first sample, which moves when old files are "
        "deleted; pass any pulse's start as --first. This run is the same as with --first @{}",
        bounds.begin + std::min(schedule.first.value_or(0), bounds.size()));
  }
  schedule.next_recorded_sample = [heard = heard, bounds](Index sample) {
    return next_recorded_in_any(heard, bounds.begin + sample) - bounds.begin;
  };
  PulseTrain train = make_train(samples, *tx, std::move(gates), schedule);
  const PulsePlaces& places = train.places;
  const Range origins =
      shifted({places.origin(0), places.origin(train.pulse_count - 1)}, bounds.begin);
  const Range delays = hull_of(train.windows->stretches());
  const Index lead = schedule.tx_lead;
  const Range codes = shifted({origins.begin, origins.end + train.code_length}, -lead);
  const bool holds_codes = heard.size() > 1 && schedule.tx_window;
  for (const digital_rf::Signal& signal : heard) {
    recording.will_read(signal, {origins.begin + delays.begin, origins.end + delays.end});
    if (holds_codes) recording.will_read(signal, codes);
  }
  if (sent) recording.will_read(*sent, codes);
  train.will_also_read = [recording, heard = heard, sent, bounds, lead](Range positions) mutable {
    for (const digital_rf::Signal& signal : heard)
      recording.will_read(signal, shifted(positions, bounds.begin));
    if (sent) recording.will_read(*sent, shifted(positions, bounds.begin - lead));
  };
  train.sample_rate = clock.rate();
  const Index begin = bounds.begin + places.start(0);
  train.epoch = clock.utc(begin);
  if (!carrier_) train.carrier = recorded_carrier(echo, {begin, origins.end + delays.end});
  return train;
}

}  // namespace gpuproc
