#include "ops/polsar/inputs/scene_options.hpp"

#include <cmath>

namespace gpuproc::polsar {
namespace {

Index odd_window(const std::string& text) {
  const Index window = values::count(text);
  if (window % 2 == 0) throw UsageError("the window must be odd, to have a centre, not {}", text);
  return window;
}

Index refined_lee_window(const std::string& text) {
  const Index window = odd_window(text);
  if (window < 5 || window > 11) throw UsageError("the window must be 5, 7, 9 or 11, not {}", text);
  return window;
}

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

void SceneOptions::declare(OptionTable& table) {
  table.section("Scene");
  for (const std::string name : {"HH", "HV", "VH", "VV", "RH", "RV", "LH", "LV"}) {
    const auto set = [this, name](const std::string& text) {
      if (text.empty()) throw UsageError("needs the name of a dataset");
      choice_.locations[name] = text;
    };
    const auto spell = [this, name] {
      return choice_.locations.contains(name) ? Json(choice_.locations.at(name)) : Json();
    };
    table.add({lower_case(name), Option::Kind::input, "DATASET", "Default " + name, set, spell});
  }
  // These two only choose among channels, whose locations are recorded.
  table
      .choice<char>("nisar-band", choice_.band, {{"L", 'L'}, {"S", 'S'}},
                    "Default: the first present")
      .affects_values = false;
  table
      .choice<char>("nisar-frequency", choice_.frequency, {{"A", 'A'}, {"B", 'B'}},
                    "Default: the first present")
      .affects_values = false;
  table.flag("keep-all-samples", choice_.keep_all_samples,
             "Ignore a NISAR product's valid ranges and mask, and PolSARpro's mask");
  using enum MatrixKind;
  table.choice<MatrixKind>(
      "matrix", choice_.matrix, {{"C2", c2}, {"C3", c3}, {"T3", t3}, {"C4", c4}},
      "Default C3, or C2 for two channels; for C2 of more, name two with flags");
  declare_averaging(table);
}

void SceneOptions::declare_averaging(OptionTable& table) {
  table.section("Averaging, in this order");
  table.value("rows", "A:B", averaging_.rows, values::range, "Crop to these rows");
  table.value("columns", "A:B", averaging_.columns, values::range, "Crop to these columns");
  table.add({"gain", Option::Kind::repeated, "CHANNEL=AMPLITUDE@DEGREES",
             "Multiply a channel, as in VV=1.1@-20; may be repeated",
             [this](const std::string& text) { add_gain(text); },
             [this] { return spell_gains(); }});
  table.value("looks", "ROWSxCOLUMNS", averaging_.looks, values::extent,
              "Average whole blocks, and drop the remainder");
  table.value("boxcar", "W", boxcar_, odd_window, "Average over a sliding W x W window; W is odd");
  table
      .value("refined-lee", "W", refined_lee_, refined_lee_window,
             "The edge-preserving speckle filter; W is 5, 7, 9 or 11")
      .excludes = {"boxcar"};
  table.value("enl", "L", averaging_.enl, values::positive_real,
              "Looks, for --refined-lee; default: those taken here and in the input");
}

void SceneOptions::add_gain(const std::string& text) {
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

Json SceneOptions::spell_gains() const {
  Json::Array spelled;
  for (const auto& [channel, gain] : gains_) {
    spelled.emplace_back(
        fmt::format("{}={}@{}", upper_case(channel), gain.amplitude, gain.degrees));
  }
  return spelled.empty() ? Json() : Json(spelled);
}

Scene SceneOptions::open(Input& input) {
  Scene scene = find_scene(input, choice_);
  for (const auto& gain : gains_) {
    const auto channel =
        std::ranges::find(scene.channels, upper_case(gain.first), &Polarisation::name);
    if (channel == scene.channels.end()) {
      throw UsageError(About{"gain"}, "--gain names '{}', but {} gives {}", gain.first,
                       input.path().string(),
                       scene.matrices ? "matrices, not channels" : scene.channel_names());
    }
    channel->gain = polar(gain.second.amplitude, gain.second.degrees);
  }
  std::erase_if(gains_, [](const auto& gain) {
    return gain.second.amplitude == 1 && gain.second.degrees == 0;
  });
  for (const Polarisation& channel : scene.channels) {
    choice_.locations[channel.name] = channel.location;
  }
  return scene;
}

MatrixKind SceneOptions::kind_for(const Scene& scene, MatrixKind of_channels,
                                  MatrixKind of_c4) const {
  if (scene.is_bistatic && !choice_.matrix) {
    if (of_c4 == MatrixKind::c4) return of_c4;
    throw UsageError(About{"matrix"},
                     "{} is bistatic, but these products take HV and VH to be equal; pass "
                     "--matrix T3 or C3 to use their mean",
                     scene.arrays().front()->name());
  }
  if (!scene.matrices) {
    return choice_.matrix.value_or(scene.channels.size() == 2 ? MatrixKind::c2 : of_channels);
  }
  const MatrixKind stored = scene.matrices->kind;
  const MatrixKind kind = choice_.matrix.value_or(stored == MatrixKind::c4 ? of_c4 : stored);
  if (kind != stored && (order_of(kind) != 3 || stored == MatrixKind::c2)) {
    throw UsageError(About{"matrix"}, "{} holds {}, from which {} cannot be made",
                     scene.matrices->arrays.front()->name(), to_string(stored), to_string(kind));
  }
  return kind;
}

Averaging SceneOptions::averaging_for(const Scene& scene, MatrixKind of_channels,
                                      MatrixKind of_c4) {
  if (averaging_.enl && !refined_lee_) {
    throw UsageError(About{"enl"}, "--enl applies only to --refined-lee");
  }
  averaging_.kind = kind_for(scene, of_channels, of_c4);
  averaging_.filter = refined_lee_ ? Filter::refined_lee : Filter::boxcar;
  averaging_.window = refined_lee_.value_or(boxcar_.value_or(1));
  const Averaging asked = averaging_;

  choice_.matrix = asked.kind;
  if (boxcar_ == 1) boxcar_.reset();
  if (refined_lee_) averaging_.enl = asked.enl.value_or(static_cast<double>(asked.looks_of(scene)));
  if (asked.rows.end == kHuge) averaging_.rows.end = scene.shape().rows;
  if (asked.columns.end == kHuge) averaging_.columns.end = scene.shape().columns;
  return asked;
}

}  // namespace gpuproc::polsar
