#include "io/digital_rf/recording.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc::digital_rf {
namespace {

namespace fs = std::filesystem;

class SignalSource final : public Source {
 public:
  SignalSource(Signal signal, Range samples)
      : Source({fmt::format("{}:{}", signal.channel->path().string(), signal.subchannel),
                {samples.size()},
                signal.channel->encoding()}),
        signal_(std::move(signal)),
        first_(samples.begin) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    const Index begin = first_ + box.start[0];
    signal_.channel->read({begin, begin + box.count[0]}, signal_.subchannel, type, out);
  }

 private:
  Signal signal_;
  Index first_;
};

class StackedSignals final : public Source {
 public:
  StackedSignals(ArrayInfo info, std::vector<SourcePtr> rows)
      : Source(std::move(info)), rows_(std::move(rows)) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    for (Index i = 0; i < box.count[0]; ++i) {
      rows_[box.start[0] + i]->read({{box.start[1]}, {box.count[1]}}, type,
                                    out + i * box.count[1] * size_of(type));
    }
  }

 private:
  std::vector<SourcePtr> rows_;
};

}  // namespace

SourcePtr stacked_source(const std::vector<Signal>& signals) {
  const Channel& first = *signals.front().channel;
  std::vector<SourcePtr> rows;
  rows.reserve(signals.size());
  for (const Signal& signal : signals) rows.push_back(signal.source_aligned_with(first));
  const bool is_one = signals.back().channel == signals.front().channel;
  return std::make_shared<StackedSignals>(
      ArrayInfo{(is_one ? first.path() : first.path().parent_path()).string(),
                {length_of(rows), first.bounds().size()},
                first.encoding()},
      rows);
}

SourcePtr Signal::source_aligned_with(const Channel& reference) const {
  if (!channel->clock().same_rate(reference.clock())) {
    throw InputError("{} is sampled at {} Hz, but {} at {} Hz", channel->path().string(),
                     channel->clock().rate(), reference.path().string(), reference.clock().rate());
  }
  return std::make_shared<SignalSource>(*this, reference.bounds());
}

std::map<std::string, fs::path> find_channels(const fs::path& folder) {
  std::map<std::string, fs::path> channels;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    // A channel's Digital Metadata is a folder of this name, which once had a metadata.h5 too.
    const std::string name = entry->path().filename();
    if (name != "metadata" && properties_file(entry->path())) channels[name] = entry->path();
  }
  if (channels.empty() && properties_file(folder)) {
    channels[fs::canonical(folder, error).filename()] = folder;
  }
  return channels;
}

Recording::Recording(Input& input) : input_(input), folders_(find_channels(input.path())) {
  if (folders_.empty()) {
    throw InputError(
        "{} is a directory, but no Digital RF recording: neither it nor a folder in it has a "
        "readable drf_properties.h5",
        input.path().string());
  }
}

Signal Recording::find(const std::string& location, const std::string& flag,
                       std::optional<Index> chosen) {
  const std::size_t colon = folders_.contains(location) ? std::string::npos : location.rfind(':');
  std::string name = location.substr(0, colon);
  if (name.empty() && folders_.size() == 1) name = folders_.begin()->first;
  if (!folders_.contains(name)) {
    std::vector<std::string> names;
    names.reserve(folders_.size());
    for (const auto& folder : folders_) names.push_back(folder.first);
    throw InputError("{} has {}; choose with {} from {}", input_.path().string(),
                     name.empty() ? "several channels" : "no channel '" + name + "'", flag,
                     join(names, ", "));
  }
  std::shared_ptr<const Channel>& channel = opened_[name];
  if (!channel) {
    channel = std::make_shared<Channel>(folders_.at(name), input_.context());
    input_.note_file(properties_file(channel->path()).value_or(channel->path()));
  }
  if (colon == std::string::npos) {
    if (channel->subchannels() > 1 && !chosen) {
      log::info("{} has {} subchannels; reading the first (see {} {}:N)", channel->path().string(),
                channel->subchannels(), flag, name);
    }
    return {channel, chosen.value_or(0), fmt::format("{}:{}", name, chosen.value_or(0))};
  }
  const Index subchannel = parse_integer(location.substr(colon + 1)).value_or(-1);
  if (subchannel < 0 || subchannel >= channel->subchannels()) {
    throw UsageError("{} {}: the subchannels of {} are 0 to {}", flag, location,
                     channel->path().string(), channel->subchannels() - 1);
  }
  return {channel, subchannel, fmt::format("{}:{}", name, subchannel)};
}

std::vector<Signal> Recording::find_all(const std::string& names, const std::string& flag) {
  std::vector<std::string> wanted =
      folders_.contains(names) ? std::vector{names} : split(names, ',');
  if (names.empty()) {
    wanted.clear();
    for (const auto& folder : folders_) wanted.push_back(folder.first);
  }
  std::vector<Signal> signals;
  for (const std::string& name : wanted) {
    const Index count = find(name, flag, 0).channel->subchannels();
    for (Index i = 0; i < count; ++i) signals.push_back(find(name, flag, i));
  }
  return signals;
}

void Recording::will_read(const Signal& signal, Range samples) {
  input_.context()->files.add_series([channel = signal.channel, samples](const FileVisitor& visit) {
    channel->for_each_file([&](const fs::path& file, Range slots) {
      if (!intersect(slots, samples).empty()) visit(file);
    });
  });
}

}  // namespace gpuproc::digital_rf
