#include "ops/polsar/inputs/gain_options.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc::polsar {
namespace {

/// Exact at multiples of 90 degrees.
Complex64 polar(double amplitude, double degrees) {
  const double turned = std::remainder(degrees, 360);
  const double quarters = std::round(turned / 90);
  const double radians = (turned - 90 * quarters) * std::numbers::pi / 180;
  Complex64 value{static_cast<float>(amplitude * std::cos(radians)),
                  static_cast<float>(amplitude * std::sin(radians))};
  for (int i = 0; i < static_cast<int>(quarters) + 4; ++i) value = {-value.im, value.re};
  return value;
}

}  // namespace

void GainOptions::declare(OptionTable& table) {
  table.add({"gain", Option::Kind::repeated, "CHANNEL=AMPLITUDE@DEGREES",
             "Multiply a channel, as in VV=1.1@-20; may be repeated",
             [this](const std::string& text) { add(text); }, [this] { return spell(); }});
}

void GainOptions::add(const std::string& text) {
  const std::vector<std::string> sides = split(text, '=');
  const std::vector<std::string> parts = sides.size() == 2 ? split(sides[1], '@') : sides;
  if (sides.size() != 2 || parts.empty() || parts.size() > 2) {
    throw UsageError("'{}' is not CHANNEL=AMPLITUDE@DEGREES, such as VV=1.1@-20", text);
  }
  const double amplitude = values::real(parts[0]);
  if (amplitude < 0 || amplitude > std::numeric_limits<float>::max()) {
    throw UsageError("the amplitude is linear, from 0 to 3e38, not {}", parts[0]);
  }
  const double degrees = std::remainder(parts.size() == 2 ? values::real(parts[1]) : 0, 360);
  const Gain gain{amplitude,
                  degrees == -180 ? 180 : degrees + 0.0};  // One spelling for each angle.
  if (!gains_.emplace(lower_case(sides[0]), gain).second) {
    throw UsageError("{} is given twice", sides[0]);
  }
}

Json GainOptions::spell() const {
  Json::Array spelled;
  for (const auto& [channel, gain] : gains_) {
    spelled.emplace_back(
        fmt::format("{}={}@{}", upper_case(channel), gain.amplitude, gain.degrees));
  }
  return spelled.empty() ? Json() : Json(spelled);
}

void GainOptions::apply_to_matrices(StoredMatrices& matrices, const std::string& place) const {
  const int order = order_of(matrices.kind);
  std::vector<std::string> names = split(lower_case(join(split(matrices.channels, ' '), "")), ',');
  if (length_of(names) < order && order > 2) names = {"hh", "hv", "vh", "vv"};
  const auto gain_of = [this](const std::string& name) {
    const Gain gain = gains_.contains(name) ? gains_.at(name) : Gain{1, 0};
    const Complex64 value = polar(gain.amplitude, gain.degrees);
    return Complex128{value.re, value.im};
  };
  for (const auto& gain : gains_) {
    if (std::ranges::count(names, gain.first) > 0 && length_of(names) >= order) continue;
    throw UsageError(About{"gain"}, "--gain names '{}', but {} holds matrices of {}", gain.first,
                     place,
                     matrices.channels.empty() ? "unknown channels; name them with --channels"
                                               : matrices.channels);
  }
  if (length_of(names) > order) {
    if (order != 3 || power(gain_of("hv") - gain_of("vh")) != 0) {
      throw UsageError(
          About{"gain"},
          "--gain: {} holds matrices of the mean of HV and VH, so both need the same gain", place);
    }
    names = {"hh", "hv", "vv"};
  }
  matrices.gains.resize(order, {1, 0});
  for (int i = 0; i < order; ++i) matrices.gains[i] = matrices.gains[i] * gain_of(names[i]);
}

void GainOptions::apply(Scene& scene, const std::string& place) {
  if (scene.matrices && !gains_.empty()) apply_to_matrices(*scene.matrices, place);
  for (const auto& gain : gains_) {
    if (scene.matrices) break;
    const auto channel =
        std::ranges::find(scene.channels, upper_case(gain.first), &Polarisation::name);
    if (channel == scene.channels.end()) {
      throw UsageError(About{"gain"}, "--gain names '{}', but {} gives {}", gain.first, place,
                       scene.channel_names());
    }
    channel->gain = polar(gain.second.amplitude, gain.second.degrees);
  }
  std::erase_if(gains_, [](const auto& gain) {
    return gain.second.amplitude == 1 && gain.second.degrees == 0;
  });
}

}  // namespace gpuproc::polsar
