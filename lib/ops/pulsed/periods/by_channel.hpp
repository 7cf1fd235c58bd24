#pragma once

#include <map>

#include "ops/pass.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"

/// Outputs that have a result for each channel, or for each pair of them.
namespace gpuproc {

/// Computations of one layout, whose datasets are stacked along a further axis.
struct ChannelStack {
  Axis axis;
  /// A part whose datasets have layers fills as many indices of the axis.
  std::vector<std::unique_ptr<Computation>> parts;
  Index largest = 0;  ///< The part that needs the most memory.
  /// If there are any, only these of the parts' datasets are kept, with this name and long name.
  std::map<std::string, std::pair<std::string, std::string>> kept;
};

using MakePart = std::function<std::unique_ptr<Computation>(const PulseTrain&)>;

[[nodiscard]] Axis channel_axis(const PulseTrain& train);
/// The pairs of a train's channels: (0, 1), (0, 2) and so on, then (1, 2) and so on. Throws
/// UsageError if there is none.
[[nodiscard]] Axis pair_axis(const PulseTrain& train);
/// A part for each pair.
[[nodiscard]] ChannelStack each_pair(const PulseTrain& train, const MakePart& make);

/// make(train) if that has one channel. Otherwise each channel is computed as if it were alone, and
/// then the `pairs` if there are any. The new axis follows that of the periods or the pulses, and a
/// row is one of those. The parts take turns, so memory does not grow with their number.
[[nodiscard]] std::unique_ptr<Computation> by_channel(const PulseTrain& train, const MakePart& make,
                                                      ChannelStack pairs = {});

/// The pass that adds /first and /second, the channels of each pair.
[[nodiscard]] Pass pair_names();

}  // namespace gpuproc
