#pragma once

#include <optional>
#include <string>

#include "io/digital_rf/recording.hpp"
#include "io/input.hpp"
#include "io/samples/captured_stream.hpp"
#include "ops/pulsed/inputs/echo_layout.hpp"
#include "ops/pulsed/inputs/passive_options.hpp"
#include "ops/pulsed/inputs/sweep_options.hpp"
#include "options/option_table.hpp"

namespace gpuproc {

/// Nanoseconds since 1970 UTC.
struct UtcTime {
  Index nanoseconds = 0;
};
[[nodiscard]] Json spelling_of(UtcTime time);

/// What --first says: where one pulse of a periodic stream starts.
struct FirstPulse {
  enum class Unit {
    offset,      ///< Samples from the stream's beginning; that pulse is the first.
    sample,      ///< Samples since 1970. Pulses run on from it in both directions.
    nanosecond,  ///< As `sample`, but given as a UTC time.
  };
  Unit unit = Unit::offset;
  Index count = 0;
};
[[nodiscard]] Json spelling_of(FirstPulse first);

/// The options by which every pulsed operation finds its samples, gates and pulses.
class PulsedOptions {
 public:
  void declare(OptionTable& table);
  /// Declares the further options of an operation that also serves FMCW and passive radars.
  void declare_other_radars(OptionTable& table);
  /// Call this in an operation that uses what remains of the pulses that the recording's end cuts
  /// off.
  void use_cut_off_pulses() { schedule_.uses_cut_off_pulses = true; }
  /// Opens the pulses, and fills in the options that the input decides. If `is_flipped`, the
  /// receiver inverts the spectrum.
  [[nodiscard]] PulseTrain open(Input& input, bool is_flipped = false);

 private:
  /// Nothing unless `array`, which was opened last, is a stream with captures.
  [[nodiscard]] static std::optional<CapturedStream> captures_of(const PulseArray& array,
                                                                 const Input& input,
                                                                 const std::string& location,
                                                                 std::optional<double> sample_rate);
  /// Opens the tx for an `echo` in a file. If the echo is a `stream`, it has its gaps.
  [[nodiscard]] PulseArray open_tx(Input& input, const PulseArray& echo,
                                   const std::optional<CapturedStream>& stream);
  [[nodiscard]] PulseTrain open_pulses(Input& input);
  [[nodiscard]] PulseTrain open_sweeps(Input& input);
  [[nodiscard]] PulseTrain open_batches(Input& input);
  /// Opens a passive radar's batches of `samples` samples each. The reference has each moment
  /// `lead` samples earlier than the echo.
  [[nodiscard]] PulseTrain open_batches(Input& input, Index samples, Index lead);
  [[nodiscard]] Gates open_sweep_gates(const PulseTrain& train, std::string typed);
  /// The code of ones at the samples that --tx-pulses lists.
  [[nodiscard]] PulseArray open_tx_pulses(Input& input);
  /// The chosen receivers of a recording, as one array and each by itself.
  [[nodiscard]] std::pair<PulseArray, std::vector<digital_rf::Signal>> open_receivers(
      digital_rf::Recording& recording);
  [[nodiscard]] PulseTrain open_file(Input& input);
  [[nodiscard]] PulseTrain open_recording(Input& input);
  /// The file's own `ipp`, if it applies: to rows, or to a vector that holds a second pulse. A
  /// pulse's code ends at `code_end`, and the window of its farthest gate at `reach`.
  [[nodiscard]] std::optional<PulsePeriod> open_stored_period(Input& input, const PulseArray& echo,
                                                              Index code_end, Index reach) const;
  /// The tx of --tx none; nothing if another was asked for.
  [[nodiscard]] std::optional<PulseArray> unit_code() const;
  /// Throws InputError, which says `what` needs it, if the input gives no sample rate either.
  double require_sample_rate(Input& input, std::optional<double> clock_rate, const char* what);
  /// For a recording, `clock_rate` is its sample rate.
  [[nodiscard]] Gates open_gates(Input& input, std::optional<double> clock_rate);
  /// What --pulse-starts names, counted from the first sample of `channel`, or of a file if that is
  /// null. Records outside `interval`, which counts alike, are not looked at.
  [[nodiscard]] std::vector<Index> open_starts(Input& input, const digital_rf::Channel* channel,
                                               Range interval);
  [[nodiscard]] Schedule open_schedule(Input& input, const digital_rf::Channel* channel);
  /// Places the first pulse of `channel` by an absolute --first.
  void anchor_in(const digital_rf::Channel& channel, Schedule& schedule);
  [[nodiscard]] bool is_anchored() const {
    return first_ && first_->unit != FirstPulse::Unit::offset;
  }

  EchoLayout layout_;
  SweepOptions sweeps_;
  PassiveOptions passive_;
  std::optional<Sweep> sweep_;  // Set while sweeps are opened.
  std::string tx_pulses_;
  std::string echo_;
  std::string tx_;
  std::string ranges_;
  std::string pulse_starts_;
  std::optional<double> samples_per_unit_;
  std::optional<double> sample_rate_;
  std::optional<double> carrier_;
  std::optional<double> prf_;
  std::optional<double> range_offset_;
  Schedule schedule_;
  std::optional<FirstPulse> first_;
  std::optional<UtcTime> start_;
  std::optional<UtcTime> end_;
};

}  // namespace gpuproc
