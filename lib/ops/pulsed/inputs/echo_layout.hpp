#pragma once

#include "io/locations.hpp"
#include "ops/pulsed/inputs/channel_options.hpp"
#include "options/option_table.hpp"

namespace gpuproc {

/// The options that say what an echo's axes are, and which of its channels are used.
class EchoLayout {
 public:
  void declare(OptionTable& table);

  /// Opens the echo at `location`, which is then spelled in full. It has the first chosen
  /// channel. Throws UsageError if its axes are not known.
  [[nodiscard]] PulseArray open_echo(Input& input, std::string& location);
  /// Opens a tx. As in the echo, a last axis of two that --axes names holds no I and Q.
  [[nodiscard]] SourcePtr open_tx(Input& input, std::string& location) const;
  /// A matrix of codes has its pulses and samples in the echo's order. A larger array has the
  /// echo's axes, with or without the channels.
  [[nodiscard]] PulseArray as_tx(SourcePtr tx, const PulseArray& echo) const;

  /// MATLAB and Octave keep a pulse in a column more often than in a row, and their files do not
  /// say which. If the echo is such a matrix, this takes the only way in which `fits` holds for it
  /// and `tx`. Throws UsageError if both do.
  void orient(PulseArray& echo, PulseArray& tx, const std::function<bool()>& fits);

  [[nodiscard]] bool has_axes() const { return !axes_.empty(); }

  ChannelOptions channels;

 private:
  /// For a recording of several channels, sets the axes or the echo's `location`.
  void choose_channel(const SampleLayout& samples, const std::string& file, std::string& location);

  EchoAxes axes_;
  bool names_last_pair_ = false;
  SourcePtr doubtful_matrix_;  // The echo, if only orient() can tell its axes.
};

}  // namespace gpuproc
