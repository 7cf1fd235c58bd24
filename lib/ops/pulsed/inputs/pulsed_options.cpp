#include "ops/pulsed/inputs/pulsed_options.hpp"

#include <charconv>
#include <cmath>

#include "core/log.hpp"
#include "io/read/read_context.hpp"
#include "io/recorded_facts.hpp"
#include "ops/pulsed/inputs/gate_runs.hpp"

namespace gpuproc {
namespace {

/// The copies of a gate's range and delay, its window, and its place in the order of delays.
constexpr Index kGateBytes = 96;

void require_room_for_gates(const Input& input, Index count) {
  if (count <= kMostGates) input.context()->require_room_for("gates", count * kGateBytes);
}

UtcTime parse_time(const std::string& text) { return {digital_rf::parse_utc(text)}; }

FirstPulse parse_first(const std::string& text) {
  using enum FirstPulse::Unit;
  // A plain number is an offset, so only a date can start a time.
  const std::size_t digits = text.find_first_not_of("0123456789");
  if (digits == 4 && text[digits] == '-') return {nanosecond, digital_rf::parse_utc(text)};
  if (!text.starts_with('@')) return {offset, values::position(text)};
  Index count = -1;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data() + 1, end, count).ptr != end || count < 0) {
    throw UsageError("'{}' is not @ and the digits of a sample's number since 1970", text);
  }
  return {sample, count};
}

/// Moves the starts of `schedule`, which count stored samples, to their places among the gaps.
void place_among_gaps(const std::shared_ptr<const Timeline>& timeline, Schedule& schedule) {
  if (timeline->lost_samples() == 0) return;
  if (schedule.first) schedule.first = timeline->place_of(std::min(*schedule.first, kHuge));
  if (schedule.starts) {
    auto starts = std::make_shared<std::vector<Index>>(*schedule.starts);
    for (Index& start : *starts) start = timeline->place_of(start);
    schedule.starts = std::move(starts);
  }
  schedule.next_recorded_sample = [timeline](Index place) {
    return timeline->place_of(timeline->stored_from(place));
  };
}

PulsePeriod parse_period(const std::string& text) {
  if (parse_integer(text)) return {values::count(text)};
  return PulsePeriod::of(values::positive_real(text));
}

/// Seconds in single precision miss a whole number of samples by their rounding.
double samples_in_seconds(double seconds, double sample_rate) {
  const double samples = seconds * sample_rate;
  const bool is_single = static_cast<float>(seconds) == seconds;
  const bool is_whole = is_single && std::abs(samples - std::round(samples)) <= 0x1p-24 * samples;
  return is_whole ? std::round(samples) : samples;
}

/// Listed pulses can be found on both sides of a jump in time, unless one's own samples span it.
std::optional<Index> first_after_jump(const CapturedStream& stream, const PulseTrain& train,
                                      Range read) {
  const PulsePlaces& places = train.places;
  std::optional<Index> first;
  while (const std::optional<Index> jump = stream.unknown_jump_in(read)) {
    const Index after = std::min(places.first_from(*jump), train.pulse_count);
    if (places.start(after - 1) + places.reach > *jump) {
      stream.refuse_jump(*jump, fmt::format("so the delays of pulse {} are not known; leave it out "
                                            "of --pulse-starts, or take one side with --pulses",
                                            train.first_pulse() + after - 1));
    }
    first = first.value_or(after);
    read.begin = *jump;
  }
  return first;
}

}  // namespace

Json spelling_of(UtcTime time) {
  constexpr digital_rf::Clock kNanoseconds{1'000'000'000, 1};
  return kNanoseconds.utc(time.nanoseconds);
}

Json spelling_of(FirstPulse first) {
  if (first.unit == FirstPulse::Unit::nanosecond) return spelling_of(UtcTime{first.count});
  return first.unit == FirstPulse::Unit::sample ? Json(fmt::format("@{}", first.count))
                                                : Json(first.count);
}

void PulsedOptions::declare(OptionTable& table) {
  table.section("Pulses");
  table.input("echo", "DATASET|CHANNEL[:SUB]", echo_,
              "Received samples, (M) or (pulses, M); default echo, or the only channel");
  layout_.declare(table);
  table.input("tx", "DATASET|CHANNEL[:SUB]|none", tx_,
              "Transmitted samples, (N) or (pulses, N); default tx. With none, the echo is "
              "already compressed or gated");
  table
      .input("tx-pulses", "DATASET", tx_pulses_,
             "In place of tx: the samples at which pulses of one sample are sent")
      .excludes = {"tx"};
  Option& ranges = table.input("ranges", "DATASET|A:B[:STEP][,...][km]", ranges_,
                               "Range gates, in one or several runs; default: ranges in the file");
  ranges.type = Option::Type::interval;
  ranges.set = [this](const std::string& text) {
    // They are checked now, while a configuration file can still say where they were set.
    if (GateRuns::are_typed(text)) std::ignore = GateRuns(text);
    ranges_ = text;
  };
  table.value("sr", "X", samples_per_unit_, values::positive_real,
              "Samples per range unit; default: sr in the file, or 1 for typed gates");
  table.value("sample-rate", "HZ", sample_rate_, values::positive_real,
              "The sample rate; default: sample_rate in the file");
  table.value("carrier", "HZ", carrier_, values::positive_real,
              "The carrier frequency; default: carrier in the file");
  table.value("range-offset", "METRES", range_offset_, values::real, "Add this to every range");
  table.value("pulses", "A:B", schedule_.pulses, values::range, "Use only these pulses");
  table.section("Streams");
  table
      .value("ipp", "L", schedule_.period, parse_period,
             "A pulse starts every L samples; or, rows of a 2-D echo are L apart "
             "(default: ipp in the file, in samples or seconds)")
      .type = Option::Type::number;
  table
      .value("prf", "HZ", prf_, values::positive_real,
             "In place of --ipp: the pulse repetition frequency")
      .excludes = {"ipp"};
  table.value("first", "S|@SAMPLE|UTC", first_, parse_first,
              "With --ipp, the sample at which pulse 0 starts; default 0. Digital RF: "
              "or any pulse's start, as a sample since 1970 or a time");
  table
      .input("pulse-starts", "DATASET|DIR[:FIELD=V,...]", pulse_starts_,
             "The sample at which each pulse starts; Digital RF: or records of Digital Metadata")
      .excludes = {"ipp", "prf", "first"};
  table.value("tx-window", "A:B", schedule_.tx_window, values::closed_range,
              "Take tx from these samples of each pulse; delays then count from A");
  table.value("start", "UTC", start_, parse_time,
              "Digital RF: pulses from this time on, such as 2019-08-29T19:08:20.5");
  table.value("end", "UTC", end_, parse_time, "Digital RF: pulses that start before this time");
}

double PulsedOptions::require_sample_rate(Input& input, std::optional<double> clock_rate,
                                          const char* what) {
  if (!sample_rate_) sample_rate_ = clock_rate;
  if (!sample_rate_) sample_rate_ = stored_frequency(input, "sample_rate", "--sample-rate");
  if (sample_rate_) return *sample_rate_;
  throw InputError("{} gives no sample rate, which {}; pass --sample-rate", input.path().string(),
                   what);
}

std::optional<PulseArray> PulsedOptions::unit_code() const {
  if (tx_ != "none") return std::nullopt;
  if (schedule_.tx_window) throw UsageError(About{"tx"}, "--tx none excludes --tx-window");
  return PulseArray(memory_source<Complex64>("--tx none", {1}, {{1, 0}}));
}

Gates PulsedOptions::open_gates(Input& input, std::optional<double> clock_rate) {
  const std::optional<GateRuns> runs =
      GateRuns::are_typed(ranges_) ? std::optional(GateRuns(ranges_)) : std::nullopt;
  if (runs) {
    ranges_ = runs->text();
    require_room_for_gates(input, runs->count());
  }
  if (runs && runs->in_kilometres()) {
    samples_per_unit_ = 1;
    return runs->at_sample_rate(require_sample_rate(input, clock_rate, "gates in kilometres need") *
                                    (passive_.apply() ? 0.5 : 1),
                                range_offset_.value_or(0));
  }
  if (!samples_per_unit_ && !clock_rate && !sweep_) samples_per_unit_ = input.scalar("sr", "--sr");
  if (runs) {
    samples_per_unit_ = samples_per_unit_.value_or(1);
    return runs->in_units_of(*samples_per_unit_);
  }
  if (ranges_.empty() && sample_layout(input) != nullptr) {
    throw InputError("{} holds only samples; pass --ranges A:B", input.path().string());
  }
  if (!samples_per_unit_) {
    throw InputError("{} has no dataset or attribute 'sr' (samples per range unit); pass --sr",
                     input.path().string());
  }
  const SourcePtr ranges = require_array(input, "ranges", ranges_);
  require_room_for_gates(input, element_count(ranges->shape()));
  return make_gates(read_real_vector(*ranges, kMostGates), *samples_per_unit_, ranges->name());
}

Schedule PulsedOptions::open_schedule(Input& input, const digital_rf::Channel* channel) {
  if (prf_) {
    const std::optional<double> rate =
        channel != nullptr ? std::optional(channel->clock().rate()) : std::nullopt;
    // The record then has the one spelling of a period.
    schedule_.period =
        PulsePeriod::of(require_sample_rate(input, rate, "--prf needs") / *std::exchange(prf_, {}));
  }
  Schedule schedule = schedule_;
  if (first_) schedule.first = first_->count;
  Range interval{0, channel != nullptr ? channel->bounds().size() : kHuge};
  if (channel != nullptr && (start_ || end_)) {
    const digital_rf::Clock clock = channel->clock();
    const Range bounds = channel->bounds();
    schedule.interval = {start_ ? clock.first_sample_from(start_->nanoseconds) - bounds.begin : 0,
                         end_ ? clock.first_sample_from(end_->nanoseconds) - bounds.begin : kHuge};
    interval = intersect(*schedule.interval, interval);
    if (interval.empty()) {
      throw UsageError("--start and --end leave nothing of {}, which runs from {} to {} UTC",
                       channel->path().string(), clock.utc(bounds.begin), clock.utc(bounds.end));
    }
  }
  if (!pulse_starts_.empty()) {
    schedule.starts = std::make_shared<std::vector<Index>>(open_starts(input, channel, interval));
    input.note_table(capped_product(length_of(*schedule.starts), sizeof(Index)));
  }
  return schedule;
}

std::optional<CapturedStream> PulsedOptions::captures_of(const PulseArray& array,
                                                         const Input& input,
                                                         const std::string& location,
                                                         std::optional<double> sample_rate) {
  const Shape& shape = array.source().shape();
  if (shape.empty() || shape[0] != array.samples() || array.rows() > 1) return std::nullopt;
  return CapturedStream::of(input, location, array.shared_source(), sample_rate);
}

PulseArray PulsedOptions::open_tx_pulses(Input& input) {
  constexpr Index kLongestCode = 16 * kMiB;
  const SourcePtr listed = require_array(input, "tx-pulses", tx_pulses_, {.complex_pairs = false});
  std::vector<Complex64> code;
  for (const double sample : read_real_vector(*listed, kLongestCode)) {
    if (!(sample >= 0 && sample < kLongestCode) || sample != std::floor(sample)) {
      throw InputError("{} holds {}, but must list whole samples from 0 to {}", listed->name(),
                       sample, kLongestCode - 1);
    }
    code.resize(std::max(code.size(), static_cast<std::size_t>(sample) + 1));
    code[static_cast<Index>(sample)] = {1, 0};
  }
  const Shape shape{length_of(code)};
  return PulseArray(memory_source(listed->name(), shape, std::move(code)));
}

PulseArray PulsedOptions::open_tx(Input& input, const PulseArray& echo,
                                  const std::optional<CapturedStream>& stream) {
  if (const std::optional<PulseArray> unit = unit_code()) return *unit;
  if (!tx_pulses_.empty()) return open_tx_pulses(input);
  if (const std::optional<Index> channel = layout_.channels.reference())
    return echo.with_channels({*channel, *channel + 1});
  if (sweep_) {
    const bool is_stream = echo.rows() == 1 && schedule_.period;
    const Index length = is_stream ? schedule_.period->whole : echo.length();
    sweep_ = sweeps_.open(echo, length, input);
    return PulseArray(memory_source("the sweep", {length}, std::vector(length, Complex64{1, 0})));
  }
  if (schedule_.tx_window && tx_.empty()) tx_ = echo_;
  if (schedule_.tx_window && tx_ == echo_) return echo;
  const SourcePtr sent = layout_.open_tx(input, tx_);
  if (schedule_.tx_window && tx_ == echo_) return echo;  // It was spelled in another way.
  PulseArray tx = layout_.as_tx(sent, stream ? echo.with_other_length(stream->as_stored()) : echo);
  const Container& file = *input.opened().back().first;
  const auto recorded = captures_of(tx, input, tx_, sample_rate_);
  const bool is_apart = &file != &input.main();
  if (is_apart) {
    std::optional<double> rate = number_in(input.main().attributes("/"), "sample_rate");
    if (!(rate > 0)) rate = sample_rate_;
    if (!rate && file.attributes("/").contains("sample_rate"))
      rate = input.scalar("sample_rate", "--sample-rate");
    require_rate_of_echo(file, rate);
  }
  if (!recorded || !schedule_.tx_window) return tx;
  return tx.with_other_length(stream && is_apart ? recorded->aligned_with(stream->clock())
                                                 : recorded->with_gaps());
}

std::optional<PulsePeriod> PulsedOptions::open_stored_period(Input& input, const PulseArray& echo,
                                                             Index code_end, Index reach) const {
  const std::optional<StoredPeriod> stored = stored_period(input, code_end);
  if (!stored) return std::nullopt;
  double samples = stored->value;
  if (stored->in_seconds) {
    const std::optional<double> rate =
        sample_rate_ ? sample_rate_ : stored_frequency(input, "sample_rate", "--sample-rate");
    if (rate) samples = samples_in_seconds(stored->value, *rate);
    if (!rate || samples < static_cast<double>(code_end) || samples > 0x1p53) {
      const std::string problem = fmt::format(
          "{}: ipp is {} s, {}", input.path().string(), stored->value,
          rate ? "which cannot be this code's period; pass --ipp"
               : "but there is no sample rate; pass --sample-rate, or --ipp in samples");
      // Rows are pulses whatever their period is, but a vector may be one pulse or many.
      if (echo.rows() == 1 && !rate) throw UsageError(About{"ipp"}, "{}", problem);
      log::warning("{}", problem);
      return std::nullopt;
    }
  }
  const bool is_stream = echo.rows() == 1;
  if (is_stream && !first_ && samples > static_cast<double>(echo.length() - reach)) {
    return std::nullopt;
  }
  const PulsePeriod period = PulsePeriod::of(samples);
  if (is_stream || stored->in_seconds) {
    log::info("by its ipp, {} has a pulse every {} samples (see --ipp)", echo.name(),
              period.samples());
  }
  return period;
}

PulseTrain PulsedOptions::open_file(Input& input) {
  const SampleLayout* samples = sample_layout(input);
  PulseArray echo = layout_.open_echo(input, echo_);
  const auto stream = captures_of(echo, input, echo_, sample_rate_);
  if (stream) echo = echo.with_other_length(stream->with_gaps());
  if (start_ || end_) {
    throw UsageError(
        "--start and --end need the clock of a Digital RF recording; for {}, use "
        "--pulses",
        input.path().string());
  }
  if (is_anchored()) {
    throw UsageError(About{"first"},
                     "a time or @SAMPLE needs the clock of a Digital RF recording; for {}, --first "
                     "counts samples from its beginning",
                     input.path().string());
  }
  if (samples != nullptr && tx_.empty() && tx_pulses_.empty() && !schedule_.tx_window && !sweep_) {
    throw InputError("{} holds only one array; pass the code as --tx FILE, or as --tx-window A:B",
                     input.path().string());
  }
  PulseArray tx = open_tx(input, echo, stream);
  Gates gates = open_gates(input, std::nullopt);
  Schedule schedule = open_schedule(input, nullptr);
  if (stream) place_among_gaps(stream->timeline(), schedule);
  const auto code_end = [&] { return schedule.tx_window ? schedule.tx_window->end : tx.length(); };
  layout_.orient(echo, tx, [&] {
    return (tx.rows() == 1 || tx.rows() == echo.rows()) && code_end() <= tx.length() &&
           !gates.delays.empty() && code_end() + std::ranges::max(gates.delays) <= echo.length();
  });
  if (!schedule.period && !schedule.starts && !gates.delays.empty()) {
    const Index reach = code_end() + std::ranges::max(gates.delays);
    schedule_.period = schedule.period = open_stored_period(input, echo, code_end(), reach);
  }
  PulseTrain train = make_train(echo, tx, std::move(gates), schedule);
  if (!sample_rate_) train.sample_rate = stored_frequency(input, "sample_rate", "--sample-rate");
  if (stream) {
    const Range read{train.places.start(0),
                     train.places.start(train.pulse_count - 1) + train.places.reach};
    if (train.listed_starts) {
      train.first_after_jump = first_after_jump(*stream, train, read);
    } else if (const std::optional<Index> jump = stream->unknown_jump_in(read)) {
      stream->refuse_jump(*jump,
                          "so the pulses after it cannot be found; take one side of it with "
                          "--pulses, and for the later side name a pulse's start with --first");
    }
    if (!carrier_) train.carrier = stream->carrier_at(read);
    train.epoch = stream->utc_at(read.begin);
  } else if (!carrier_) {
    train.carrier = stored_frequency(input, "carrier", "--carrier");
  }
  return train;
}

PulseTrain PulsedOptions::open_pulses(Input& input) {
  PulseTrain train = input.is_directory() ? open_recording(input) : open_file(input);
  if (sample_rate_) train.sample_rate = sample_rate_;
  if (carrier_) train.carrier = carrier_;
  if (range_offset_) {
    require_sample_rate(input, train.sample_rate, "--range-offset needs");
    train.range_offset = *range_offset_;
  }
  return train;
}

PulseTrain PulsedOptions::open(Input& input, bool is_flipped) {
  PulseTrain train = passive_.apply()       ? open_batches(input)
                     : sweeps_.apply(input) ? open_sweeps(input)
                                            : open_pulses(input);
  input.note_table(kGateBytes * length_of(train.gates.delays));
  train = layout_.channels.apply_to(train, is_flipped != train.sweep.has_value(), input);

  sample_rate_ = train.sample_rate;
  carrier_ = train.carrier;
  const Index first_pulse = schedule_.pulses ? schedule_.pulses->begin : 0;
  schedule_.pulses = {first_pulse, first_pulse + train.pulse_count};
  if (train.echo.rows() > 1) {
    schedule_.period = train.period;
  } else if (schedule_.period && !train.is_bistatic) {
    first_ = first_.value_or(FirstPulse{});
  }
  return train;
}

}  // namespace gpuproc
