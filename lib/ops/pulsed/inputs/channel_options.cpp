#include "ops/pulsed/inputs/channel_options.hpp"

#include <cmath>

#include "io/locations.hpp"
#include "kernels/common/phasor.hpp"

namespace gpuproc {
namespace {

std::string parse_channel(const std::string& text) {
  return lower_case(text) == "all" ? "all" : std::to_string(values::position(text));
}

}  // namespace

Json spelling_of(Beam beam) { return fmt::format("{},{}", beam.x, beam.y); }

Beam parse_beam(const std::string& text) {
  const std::vector<std::string> parts = split(text, ',');
  if (parts.size() != 2) throw UsageError("'{}' is not X,Y", text);
  const Beam beam{values::real(parts[0]), values::real(parts[1])};
  if (std::hypot(beam.x, beam.y) > 1 + 1e-9) {
    throw UsageError("{} are no direction cosines: their squares add up to more than 1", text);
  }
  return beam;
}

void ChannelOptions::declare(OptionTable& table) {
  table.comma_list("channels", "all|LIST", words_, parse_channel,
                   "The receivers to use, from 0; default: all of an axis, or 0 of a recording");
  table.input("channel-gains", "DATASET", gains_, "One complex factor for each channel's echo");
  table.input("antennas", "DATASET", antennas_,
              "Where each channel's antenna is: (channel, 3), in metres; z is the boresight");
  table.list("beam", "X,Y", beams_, parse_beam,
             "Form a beam at these direction cosines; the beams take the channels' place");
}

void ChannelOptions::take_by_default(Index number) {
  if (words_.empty()) words_ = {std::to_string(number)};
}

Index ChannelOptions::choose_among(Index count, const std::string& name) {
  count_ = count;
  chosen_.clear();
  const bool takes_all = words_.empty() || words_ == kAll;
  for (Index number = 0; takes_all && number < count && number <= kMostChannels; ++number) {
    if (number != reference_) chosen_.push_back(number);
  }
  for (Index i = 0; !takes_all && i < length_of(words_); ++i) {
    const Index number = parse_integer(words_[i]).value_or(count);
    if (number >= count) {
      throw UsageError(About{"channels"}, "--channels {}: the channels of {} are 0 to {}",
                       words_[i], name, count - 1);
    }
    if (std::ranges::count(chosen_, number) > 0 || number == reference_) {
      throw UsageError(About{"channels"}, "the channel {} is named twice", number);
    }
    chosen_.push_back(number);
  }
  if (chosen_.empty() || reference_ >= count) {
    throw UsageError(About{"reference"},
                     "--reference {} needs that channel and another, but {} has {}",
                     reference_.value_or(0), name, count);
  }
  if (length_of(chosen_) > kMostChannels) {
    throw UsageError(About{"channels"}, "{} has {} channels, and the limit is {}; check --axes",
                     name, count, kMostChannels);
  }
  if (takes_all && (count > 1 || are_chosen())) words_ = {count > 1 ? "all" : "0"};
  return chosen_.front();
}

std::vector<Antenna> ChannelOptions::open_antennas(Input& input) {
  std::vector<Antenna> antennas(count_);
  if (!gains_.empty()) {
    const SourcePtr gains = require_array(input, "channel-gains", gains_, {.complex_pairs = false});
    if (!is_vector(gains->shape()) || element_count(gains->shape()) != count_) {
      throw InputError("{} has the shape {}, but must hold one factor for each of {} channels",
                       gains->name(), to_string(gains->shape()), count_);
    }
    for (const Index number : chosen_) {
      read_flat(*gains, {number, number + 1}, &antennas[number].gain);
      if (std::isnormal(power(widened(antennas[number].gain)))) continue;
      throw InputError("{}: the gain of channel {} is zero or not finite", gains->name(), number);
    }
  }
  if (antennas_.empty()) return antennas;
  const SourcePtr places = require_array(input, "antennas", antennas_, {.complex_pairs = false});
  if (places->shape() != Shape{count_, 3} || places->encoding().is_complex()) {
    throw InputError("{} has the shape {}, but must hold real x, y and z for each of {} channels",
                     places->name(), to_string(places->shape()), count_);
  }
  for (const Index number : chosen_) {
    std::array<double, 3>& place = antennas[number].place;
    read_flat(*places, {3 * number, 3 * number + 3}, place.data());
    if (std::isfinite(place[0] + place[1] + place[2])) continue;
    throw InputError("{}: the place of antenna {} is not finite", places->name(), number);
  }
  return antennas;
}

std::vector<EchoChannel> ChannelOptions::form_beams(const PulseTrain& train,
                                                    bool is_mirrored) const {
  const double wavelength = (is_mirrored ? -kSpeedOfLight : kSpeedOfLight) / train.carrier.value();
  const double scale = 1 / std::sqrt(static_cast<double>(chosen_.size()));
  std::vector<EchoChannel> beams;
  for (const Beam beam : beams_) {
    std::vector<ChannelTerm> terms;
    for (const Index number : chosen_) {
      const Antenna& antenna = train.antennas[number];
      const Complex128 turn = phasor<double>(-antenna.turns_from(beam.x, beam.y, wavelength));
      terms.push_back({number, narrowed(widened(antenna.gain) * turn * scale)});
    }
    beams.push_back({length_of(beams), std::move(terms)});
  }
  return beams;
}

PulseTrain ChannelOptions::apply_to(PulseTrain train, bool is_mirrored, Input& input) {
  if (!beams_.empty() && antennas_.empty())
    throw UsageError(About{"beam"}, "--beam needs --antennas");
  if (!antennas_.empty() && !train.carrier) {
    throw InputError("{} gives no carrier, which --antennas needs; pass --carrier",
                     input.path().string());
  }
  if (!beams_.empty() && train.sweep && train.sweep->transmitters > 1) {
    throw UsageError(
        About{"beam"},
        "--beam excludes --transmitters, whose phases differ with each target's speed");
  }
  const std::vector<Antenna> antennas = open_antennas(input);
  if (!antennas_.empty()) train.antennas = antennas;
  if (!beams_.empty()) return train.with_channels(form_beams(train, is_mirrored));
  // One channel of a recording is opened as an array of its own.
  const bool is_alone = !train.echo.has(EchoAxis::channel);
  std::vector<EchoChannel> channels;
  channels.reserve(chosen_.size());
  for (const Index number : chosen_)
    channels.push_back({number, {{is_alone ? 0 : number, antennas[number].gain}}});
  return train.with_channels(std::move(channels));
}

}  // namespace gpuproc
