#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/layout.hpp"
#include "core/source.hpp"

namespace gpuproc {

constexpr Index kMostGates = Index{1} << 24;

struct Gates {
  std::vector<double> ranges;  ///< As the user gave them.
  double samples_per_unit = 1;
  std::vector<Index> delays;  ///< In samples, in the same order.
};

/// Throws InputError, naming the gate, unless every delay is a whole number that is not negative.
/// `origin` says where the ranges came from.
[[nodiscard]] Gates make_gates(std::vector<double> ranges, double samples_per_unit,
                               const std::string& origin);

/// The axis "ranges", with the gates as the user gave them.
[[nodiscard]] Axis ranges_axis(const Gates& gates);

struct Cleaning;
class UsableSamples;

/// Where the samples of each pulse are. Positions count a source's elements in row-major order,
/// so that a row of a 2-D echo and a pulse of a stream are read alike.
struct PulseTrain {
  SourcePtr echo;
  SourcePtr tx;
  Gates gates;
  Index code_length = 0;  ///< N
  Index pulse_count = 1;
  bool has_pulse_axis = false;  ///< False for a lone 1-D echo.
  Index first_pulse = 0;        ///< The number that pulse 0 has in the input.

  /// The position in `echo` from which a pulse's delays count, and of its code in `tx`.
  std::function<Index(Index)> echo_start;
  std::function<Index(Index)> tx_start;
  /// When a pulse was sent, in samples after pulse 0. It never decreases.
  std::function<Index(Index)> time;
  /// The first pulse from this one on that may have been recorded, or pulse_count. Those before it
  /// lie in a gap and would read as NaN, so a long gap can be passed without reading it.
  std::function<Index(Index)> next_recorded = [](Index pulse) { return pulse; };

  // For reading beyond the gates; see feed/pulse_places.hpp.
  bool is_stream = false;
  bool echo_holds_tx = false;  ///< They are one recording, so the code is among the echo's samples.
  Index tx_offset = 0;         ///< From a pulse's start to its echo_start.
  Range scheduled;             ///< All pulses of the input, chosen or not, in this train's numbers.
  Index least_spacing = kHuge;  ///< Of their starts in `echo`.
  /// Makes these positions of `echo` and a recorded `tx` count among the job's inputs.
  std::function<void(Range)> will_also_read = [](Range /*positions*/) {};

  std::shared_ptr<const UsableSamples> usable;  ///< Null if all are. The rest of `echo` is zero.
  std::shared_ptr<const Cleaning> cleaning;     ///< Null if no period needs measuring.

  std::optional<double> sample_rate;  ///< Hz
  std::optional<double> carrier;      ///< Hz
  std::optional<std::string> epoch;   ///< The UTC time of pulse 0: "2019-08-29 19:08:20.000100".
};

/// How pulses are cut from an echo. A 1-D echo with `period` or `starts` is a stream.
struct Schedule {
  std::optional<Index> period;  ///< In samples; also the time between the rows of a 2-D echo.
  std::optional<Index> first;   ///< Where a periodic stream's pulse 0 starts.
  /// Where each pulse of a stream starts, in ascending order, in place of `period`. Any that are
  /// negative lie before the recording, and are left out.
  std::shared_ptr<const std::vector<Index>> starts;
  /// The samples of each pulse, in `tx`, that are its code; `tx` is then laid out like the echo.
  std::optional<Range> tx_window;
  std::optional<Range> interval;     ///< Keeps the pulses of a stream that start at these samples.
  std::optional<Range> pulses;       ///< Then keeps these of them.
  bool uses_cut_off_pulses = false;  ///< The operation takes what there is of them by itself.
  /// The first sample of a stream from this one on that may have been recorded.
  std::function<Index(Index)> next_recorded_sample;
};

/// Throws UsageError if the schedule does not fit the echo, and InputError if the shapes disagree
/// or a gate lies outside the echo.
[[nodiscard]] PulseTrain make_train(SourcePtr echo, SourcePtr tx, Gates gates,
                                    const Schedule& schedule);

/// The train of an echo of shape (M) or (pulses, M) and a tx of shape (N) or (pulses, N).
[[nodiscard]] PulseTrain train_of_rows(SourcePtr echo, SourcePtr tx, Gates gates);

}  // namespace gpuproc
