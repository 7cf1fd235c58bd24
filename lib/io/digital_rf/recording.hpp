#pragma once

#include <map>
#include <optional>

#include "io/digital_rf/channel.hpp"
#include "io/input.hpp"

/// Digital RF, a recording of radio samples as a tree of HDF5 files that are named by time.
namespace gpuproc::digital_rf {

/// One subchannel.
struct Signal {
  std::shared_ptr<const Channel> channel;
  Index subchannel = 0;
  std::string location;  ///< "CHANNEL:SUBCHANNEL"

  /// A 1-D array over the bounds of `reference`, so that equal positions are equal times.
  [[nodiscard]] SourcePtr source_aligned_with(const Channel& reference) const;
};

/// An array (signal, sample) over the bounds of the first of `signals`.
[[nodiscard]] SourcePtr stacked_source(const std::vector<Signal>& signals);

/// The channels in `folder`, or itself if it is one, by name. Empty if it is no recording.
[[nodiscard]] std::map<std::string, std::filesystem::path> find_channels(
    const std::filesystem::path& folder);

/// A job's IN, as a recording.
class Recording {
 public:
  /// Throws InputError if it is none.
  explicit Recording(Input& input);

  /// Takes "CHANNEL[:SUBCHANNEL]", as given to `flag`; without a name, the only channel. Without
  /// a subchannel it takes `chosen`, or else the first.
  [[nodiscard]] Signal find(const std::string& location, const std::string& flag,
                            std::optional<Index> chosen = {});
  /// The subchannels of each channel in "CHANNEL[,CHANNEL]", or without a name of all channels.
  [[nodiscard]] std::vector<Signal> find_all(const std::string& names, const std::string& flag);
  [[nodiscard]] bool has_several() const { return folders_.size() > 1; }
  /// Makes the files of these samples, which count from 1970, part of the job's inputs.
  void will_read(const Signal& signal, Range samples);

 private:
  Input& input_;
  std::map<std::string, std::filesystem::path> folders_;
  std::map<std::string, std::shared_ptr<const Channel>> opened_;
};

}  // namespace gpuproc::digital_rf
