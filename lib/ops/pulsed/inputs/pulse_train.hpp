#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/layout.hpp"
#include "kernels/reader/channel_term.hpp"
#include "kernels/reader/pulse_places.hpp"
#include "ops/pulsed/inputs/gate_windows.hpp"
#include "ops/pulsed/inputs/pulse_array.hpp"

namespace gpuproc {

constexpr Index kMostGates = Index{1} << 24;
constexpr double kSpeedOfLight = 299'792'458;

struct Gates {
  std::vector<double> ranges;  ///< The gates as the user gave them.
  double samples_per_unit = 1;
  std::vector<Index> delays;  ///< The gates' delays in samples, in the same order.
};

/// Throws InputError, naming the gate, unless every delay is a whole number that is not negative.
/// `origin` says where the ranges came from.
[[nodiscard]] Gates make_gates(std::vector<double> ranges, double samples_per_unit,
                               const std::string& origin);

/// The axis "ranges", with the gates as the user gave them.
[[nodiscard]] Axis ranges_axis(const Gates& gates);

/// The samples from one pulse to the next, which need not be a whole number.
struct PulsePeriod {
  Index whole = 1;
  double fraction = 0;

  /// A number that is within rounding of a whole one is taken for that.
  [[nodiscard]] static PulsePeriod of(double samples);
  [[nodiscard]] double samples() const { return static_cast<double>(whole) + fraction; }
};
[[nodiscard]] Json spelling_of(PulsePeriod period);

/// One of a job's channels: a receiver with its gain, or a beam.
struct EchoChannel {
  Index number = 0;  ///< The number of the receiver in the input, or of the beam.
  std::vector<ChannelTerm> terms{{}};
};

/// The receiver of a stored channel.
struct Antenna {
  std::array<double, 3> place{};  ///< The position in metres; z is the boresight.
  Complex64 gain{1, 0};           ///< The factor that calibrates it.

  /// The phase of an echo from these direction cosines. The wavelength is negative where phase
  /// grows with range.
  [[nodiscard]] double turns_from(double x, double y, double wavelength) const;
};

/// An FMCW radar's sweeps. Each row of the echo is one, deramped, and a gate is a bin of its FFT.
struct Sweep {
  double rate = 1;  ///< Hz a second; negative if it falls.
  Index nfft = 1;
  double permittivity = 1;
  Index transmitters = 1;  ///< They take turns within the time from row to row.

  /// The delay of a gate, in seconds.
  [[nodiscard]] double delay_at(double gate, double sample_rate) const {
    return gate * sample_rate / static_cast<double>(nfft) / std::abs(rate);
  }
};

/// The pulses that a job has chosen, numbered from 0, and where their samples are.
struct PulseTrain {
  PulseArray echo;
  PulseArray tx;
  Gates gates;
  std::shared_ptr<const GateWindows> windows;  ///< The windows of samples that all the gates cover.
  Index code_length = 0;
  Index pulse_count = 1;
  bool has_pulse_axis = false;  ///< False for a lone 1-D echo.
  bool has_one_code = false;    ///< All pulses share the code of tx_places' only pulse.
  bool echo_holds_tx = false;  ///< They are one recording, so the code is among the echo's samples.

  PulsePlaces places;  ///< Where the pulses lie in `echo`.
  /// Where the pulses lie in `tx`. Their origins are the codes' first samples.
  PulsePlaces tx_places;
  std::shared_ptr<const std::vector<Index>> listed_starts;  ///< The places refer to it.
  /// The most samples that any pulse has in PulsePlaces::own_samples().
  Index most_own_samples = 0;
  std::optional<PulsePeriod> period;  ///< Unset if the starts are listed.
  bool period_is_assumed = false;     ///< Nothing gave it, so the rows are taken to be contiguous.
  /// If the recording's clock jumps by an unknown amount: the first pulse after the jump.
  std::optional<Index> first_after_jump;
  /// When a pulse was sent, in whole samples after pulse 0. It never decreases.
  std::function<Index(Index)> time;
  /// The first pulse from this one on that may have been recorded, or pulse_count. Those before it
  /// lie in a gap and would read as NaN, so a long gap can be passed without reading it.
  std::function<Index(Index)> next_recorded = [](Index pulse) { return pulse; };
  /// Makes these positions of `echo` and a recorded `tx` count among the job's inputs.
  std::function<void(Range)> will_also_read = [](Range /*positions*/) {};

  // A sample is usable if it is in any pulse's windows, when there are some, and the mask is set.
  /// The windows count from a pulse's start. One that ends at kHuge ends at the next pulse.
  Stretches rx_windows;
  std::optional<PulseArray> rx_mask;
  bool blanks_tx = false;      ///< No sample of any pulse's tx window is usable.
  bool gates_are_cut = false;  ///< Some gate loses samples, even without windows or a mask.
  /// The echo was cleaned before, and has NaN for what is not usable rather than for what was lost.
  bool marks_unusable = false;

  std::vector<EchoChannel> channels{{}};  ///< `echo` holds all their terms.
  std::vector<Antenna> antennas;  ///< One for each stored channel; empty if they are not known.
  bool tx_follows_echo = false;   ///< tx has the echo's channels, and is the first one's.
  std::optional<Sweep> sweep;
  /// If set, a range is the excess length of the whole path, and not half of it.
  bool is_bistatic = false;
  std::optional<Index> dwell;  ///< The pulses in a period, unless the user says otherwise.

  double range_offset = 0;            ///< In metres; it is added to every range.
  std::optional<double> sample_rate;  ///< Hz
  std::optional<double> carrier;      ///< Hz
  std::optional<std::string> epoch;   ///< The UTC time of pulse 0: "2019-08-29 19:08:20.000100".

  /// The number that pulse 0 has in the input.
  [[nodiscard]] Index first_pulse() const { return -places.scheduled.begin; }
  [[nodiscard]] bool has_unusable() const {
    return !rx_windows.empty() || rx_mask || gates_are_cut || marks_unusable;
  }
  /// As time(), but with the fraction of a sample that a period may have.
  [[nodiscard]] double exact_time(Index pulse) const;
  [[nodiscard]] Index channel_count() const { return length_of(channels); }
  /// A train of the same pulses in `others`, which must have equally many terms.
  [[nodiscard]] PulseTrain with_channels(std::vector<EchoChannel> others) const;
  [[nodiscard]] PulseTrain only(Index channel) const { return with_channels({channels[channel]}); }
  /// A train whose only channel is the sum of this one's. Independent noise keeps its level.
  [[nodiscard]] PulseTrain summed() const;
  /// The metres of range in a second of delay.
  [[nodiscard]] double range_per_second() const;
  /// The range of a delay, in metres; without a sample rate, the delay itself.
  [[nodiscard]] double range_at(double delay) const;
  /// The pulses in a period: as `asked`, or else those of the echo's own periods if it has such an
  /// axis, or else `usual`; and no more than there are. Throws UsageError if the echo's periods are
  /// taken, and pulse 0 begins none of them.
  [[nodiscard]] Index period_length(std::optional<Index> asked, Index usual) const;
};

/// How pulses are cut from an echo. An echo of one row with `period` or `starts` is a stream.
struct Schedule {
  /// The pulse period, which is also the time between the rows of a 2-D echo.
  std::optional<PulsePeriod> period;
  std::optional<Index> first;  ///< Where a periodic stream's pulse 0 starts.
  double rounding = 0.5;       ///< See PulsePlaces.
  /// Where each pulse of a stream starts, in ascending order, in place of `period`. Any that are
  /// negative lie before the recording, and are left out.
  std::shared_ptr<const std::vector<Index>> starts;
  /// The samples of each pulse, in `tx`, that are its code; `tx` is then laid out like the echo.
  std::optional<Range> tx_window;
  Index tx_lead = 0;  ///< A recorded tx has each moment this many samples before the echo does.
  std::optional<Range> interval;     ///< Keeps the pulses of a stream that start at these samples.
  std::optional<Range> pulses;       ///< Then keeps these of them.
  bool uses_cut_off_pulses = false;  ///< The operation takes what there is of them by itself.
  /// The first sample of a stream from this one on that may have been recorded.
  std::function<Index(Index)> next_recorded_sample;
};

/// Throws UsageError if the schedule does not fit the echo, and InputError if the shapes disagree
/// or a gate lies outside the echo.
[[nodiscard]] PulseTrain make_train(PulseArray echo, PulseArray tx, Gates gates,
                                    const Schedule& schedule);

/// The train of an echo of shape (M) or (pulses, M) and a tx of shape (N) or (pulses, N).
[[nodiscard]] PulseTrain train_of_rows(SourcePtr echo, SourcePtr tx, Gates gates);

}  // namespace gpuproc
