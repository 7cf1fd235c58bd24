#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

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

  std::optional<double> sample_rate;  ///< Hz
  std::optional<double> carrier;      ///< Hz
  std::optional<std::string> epoch;   ///< The UTC time of pulse 0: "2019-08-29 19:08:20.000100".
};

/// The train of an echo of shape (M) or (pulses, M) and a tx of shape (N) or (pulses, N).
/// Throws InputError if the shapes disagree or a gate lies outside the echo.
[[nodiscard]] PulseTrain train_of_rows(SourcePtr echo, SourcePtr tx, Gates gates);

}  // namespace gpuproc
