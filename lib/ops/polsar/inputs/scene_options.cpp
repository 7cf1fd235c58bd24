#include "ops/polsar/inputs/scene_options.hpp"

#include <cmath>
#include <set>

#include "core/log.hpp"
#include "kernels/nonlocal/kernel.hpp"
#include "ops/polsar/inputs/plane_names.hpp"
#include "ops/polsar/inputs/scene_survey.hpp"
#include "ops/polsar/matrices/nonlocal.hpp"

namespace gpuproc::polsar {
namespace {

Index odd_window(const std::string& text) {
  const Index window = values::count(text);
  if (window % 2 == 0) throw UsageError("the window must be odd, to have a centre, not {}", text);
  return window;
}

auto odd_window_within(Index least, Index most) {
  return [=](const std::string& text) {
    const Index window = odd_window(text);
    if (window < least || window > most)
      throw UsageError("the window must be {} to {}, not {}", least, most, text);
    return window;
  };
}

Extent boxcar_window(const std::string& text) {
  const std::vector<std::string> sides = split(lower_case(text), 'x');
  if (sides.size() != 2) return {odd_window(text), odd_window(text)};
  return {odd_window(sides[0]), odd_window(sides[1])};
}

std::string plane_name(const std::string& text) {
  const PlaneName meaning = parse_plane_name(text);
  if (meaning.kind != PlaneName::Kind::unknown && upper_case(meaning.text()) == upper_case(text))
    return meaning.text();
  if (text == "-") return text;
  throw UsageError(
      "'{}' is no plane, such as C11, C12_real, VV or HHHV, nor a - for one to leave out", text);
}

std::string channel_name(const std::string& text) {
  if (is_channel_name(upper_case(text))) return upper_case(text);
  throw UsageError("'{}' is none of HH, HV, VH, VV, RH, RV, LH and LV", text);
}

/// An option whose value is names between commas.
void add_names(OptionTable& table, const std::string& option, std::vector<std::string>& names,
               std::string (*parse)(const std::string&), const std::string& help) {
  const auto set = [&names, parse](const std::string& text) {
    names.clear();
    for (const std::string& word : split(text, ',')) {
      const std::string name = parse(word);
      if (name != "-" && std::ranges::count(names, name) > 0)
        throw UsageError("{} is given twice", name);
      names.push_back(name);
    }
  };
  table.add({option, Option::Kind::value, "LIST", help, set,
             [&names] { return names.empty() ? Json() : Json(join(names, ",")); },
             Option::Type::list});
}

/// A flag that the record names only if it is set, so that older records stay the same.
void add_flag(OptionTable& table, const std::string& name, bool& target, const std::string& help) {
  table.flag(name, target, help).spell = [&target] { return target ? Json(true) : Json(); };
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

void SceneOptions::declare(OptionTable& table, Filters filters) {
  table.section("Scene");
  for (const std::string name : {"HH", "HV", "VH", "VV", "RH", "RV", "LH", "LV"}) {
    const auto set = [this, name](const std::string& text) {
      if (text.empty()) throw UsageError("needs the name of a dataset");
      choice_.locations[name] = text;
    };
    const auto spell = [this, name] {
      return choice_.locations.contains(name) ? Json(choice_.locations.at(name)) : Json();
    };
    table.add({lower_case(name), Option::Kind::input, "DATASET", "Default " + name, set, spell,
               Option::Type::path});
  }
  add_names(table, "planes", choice_.planes, plane_name,
            "What the bands hold, in order, as in C11,C12_real,C12_imag,C22 or VV,VH");
  add_names(table, "channels", channels_, channel_name,
            "What a stored matrix was made of, as in RH,RV");
  // Where these two choose among channels, the channels' locations are recorded instead.
  table
      .choice<char>("nisar-band", choice_.band, {{"L", 'L'}, {"S", 'S'}},
                    "Default: the first present")
      .affects_values = records_sub_band_;
  table
      .choice<char>("nisar-frequency", choice_.frequency, {{"A", 'A'}, {"B", 'B'}},
                    "Default: the first present")
      .affects_values = records_sub_band_;
  table.flag("keep-all-samples", choice_.keep_all_samples,
             "Ignore a NISAR product's valid ranges and mask, and PolSARpro's mask");
  table.choice<std::string>("calibrate", choice_.calibration,
                            {{"beta0", "beta0"}, {"sigma0", "sigma0"}, {"gamma0", "gamma0"}},
                            "To this backscatter, by a NISAR product's own tables");
  using enum MatrixKind;
  table.choice<MatrixKind>(
      "matrix", choice_.matrix, {{"C2", c2}, {"C3", c3}, {"T3", t3}, {"C4", c4}},
      "Default C3, or C2 for two channels; for C2 of more, name two with flags");
  declare_averaging(table);
  if (filters == Filters::all) declare_adaptive_filters(table);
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
  table
      .value("boxcar", "W|ROWSxCOLUMNS", boxcar_, boxcar_window,
             "Average over a sliding window with odd sides")
      .spell = [this] {
    if (!boxcar_) return Json();
    return boxcar_->rows == boxcar_->columns ? Json(boxcar_->rows) : spelling_of(*boxcar_);
  };
}

void SceneOptions::declare_adaptive_filters(OptionTable& table) {
  table
      .value("refined-lee", "W", refined_lee_, refined_lee_window,
             "The edge-preserving speckle filter; W is 5, 7, 9 or 11")
      .excludes = {"boxcar"};
  table
      .value("nonlocal", "W", nonlocal_, odd_window_within(3, 101),
             "Non-local means over a W x W search window, such as 21")
      .excludes = {"refined-lee"};
  table.value("patch", "P", patch_, odd_window_within(1, kLargestPatch),
              "Non-local means compare P x P patches; default 3");
  table.value("nonlocal-limit", "H", nonlocal_limit_, values::positive_real,
              "The distance at which patches differ; default: from the looks");
  table.value(
      "point-targets", "DB", point_targets_, values::positive_real,
      "Non-local means spare pixels so far above their surroundings; default: as the limit");
  table.value("enl", "L", averaging_.enl, values::positive_real,
              "Looks, for --refined-lee or --nonlocal; default: those taken here and in the input");
}

void SceneOptions::declare_deorient(OptionTable& table) {
  add_flag(table, "deorient", averaging_.deorient,
           "Turn T3 so that T33 is least, and write /orientation");
}

void SceneOptions::declare_finishing(OptionTable& table) {
  declare_deorient(table);
  add_flag(table, "db", averaging_.decibels, "Write powers as 10 log10");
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

void SceneOptions::name_channels(Scene& scene) const {
  const std::string given = join(channels_, ", ");
  if (!scene.matrices || scene.matrices->is_product) {
    if (given == scene.channel_names()) return;
    throw UsageError(About{"channels"},
                     "--channels is for a stored matrix, but the input has its own: {}",
                     scene.channel_names());
  }
  StoredMatrices& matrices = *scene.matrices;
  const std::set<std::string> quad{"HH, HV, VH, VV", "HH, HV, VV", "HH, VH, VV"};
  const int order = order_of(matrices.kind);
  const std::string reversed = channels_.back() + ", " + channels_.front();
  const bool is_pair =
      std::ranges::count(kUsualPairs, given) + std::ranges::count(kUsualPairs, reversed) > 0;
  const bool fits = order > 2 ? quad.contains(given) && length_of(channels_) >= order
                              : length_of(channels_) == order && (order == 1 || is_pair);
  if (!fits) {
    throw UsageError(About{"channels"}, "--channels: {} cannot be made of {}",
                     to_string(matrices.kind), given);
  }
  if (!matrices.channels.empty() && matrices.channels != given) {
    log::warning("the input says that it was made of {}; --channels overrides that",
                 matrices.channels);
  }
  matrices.channels = given;
}

void SceneOptions::apply_gains(StoredMatrices& matrices, const std::string& place) const {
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

Scene SceneOptions::open(Input& input) {
  Scene scene = find_scene(input, choice_);
  if (!channels_.empty()) name_channels(scene);
  if (scene.matrices && !gains_.empty()) apply_gains(*scene.matrices, input.path());
  if (!scene.sub_band.empty()) {
    records_sub_band_ = true;
    choice_.band = scene.sub_band[0];
    choice_.frequency = scene.sub_band[1];
  }
  for (const auto& gain : gains_) {
    if (scene.matrices) break;
    const auto channel =
        std::ranges::find(scene.channels, upper_case(gain.first), &Polarisation::name);
    if (channel == scene.channels.end()) {
      throw UsageError(About{"gain"}, "--gain names '{}', but {} gives {}", gain.first,
                       input.path().string(), scene.channel_names());
    }
    channel->gain = polar(gain.second.amplitude, gain.second.degrees);
  }
  std::erase_if(gains_, [](const auto& gain) {
    return gain.second.amplitude == 1 && gain.second.degrees == 0;
  });
  for (const Polarisation& channel : scene.channels) {
    if (!channel.location.empty()) choice_.locations[channel.name] = channel.location;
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
  if (scene.matrices->is_product || averaging_.deorient || nonlocal_) of_c4 = MatrixKind::c3;
  if (stored == MatrixKind::diagonal2 && choice_.matrix == MatrixKind::c2) return stored;
  const MatrixKind kind = choice_.matrix.value_or(stored == MatrixKind::c4 ? of_c4 : stored);
  if (kind != stored && (order_of(kind) != 3 || stored == MatrixKind::c2 || is_diagonal(stored))) {
    throw UsageError(About{"matrix"}, "{} holds {}, from which {} cannot be made",
                     scene.matrices->arrays.front()->name(), to_string(stored), to_string(kind));
  }
  return kind;
}

Averaging SceneOptions::averaging_for(const Scene& scene, MatrixKind of_channels,
                                      MatrixKind of_c4) {
  if (averaging_.enl && !refined_lee_ && !nonlocal_) {
    throw UsageError(About{"enl"}, "--enl applies only to --refined-lee and --nonlocal");
  }
  if (nonlocal_ && refined_lee_)
    throw UsageError(About{"nonlocal"}, "--nonlocal excludes --refined-lee");
  if ((patch_ || nonlocal_limit_ || point_targets_) && !nonlocal_) {
    throw UsageError(About{"nonlocal"},
                     "--patch, --nonlocal-limit and --point-targets apply only to --nonlocal");
  }
  if (nonlocal_)
    averaging_.nonlocal = {*nonlocal_, patch_.value_or(3), nonlocal_limit_, point_targets_};
  averaging_.kind = kind_for(scene, of_channels, of_c4);
  averaging_.filter = refined_lee_ ? Filter::refined_lee : Filter::boxcar;
  averaging_.window =
      refined_lee_ ? Extent{*refined_lee_, *refined_lee_} : boxcar_.value_or(Extent());
  if (nonlocal_ && !averaging_.enl && !nonlocal_limit_ && scene.matrices &&
      (!scene.matrices->records_looks || !scene.matrices->filter.empty())) {
    const double looks = apparent_looks(scene);
    log::info("the input's looks are not known; its speckle shows {}, which --enl can replace",
              looks);
    averaging_.enl =
        looks * averaging_.looks_of(scene) / scene.matrices->looks * averaging_.window_pixels();
  }
  const Averaging asked = averaging_;

  choice_.matrix = is_diagonal(asked.kind) ? std::nullopt : std::optional(asked.kind);
  if (asked.window_pixels() == 1) boxcar_.reset();
  if (asked.nonlocal) {
    const NonLocal complete = completed_nonlocal(scene, asked);
    patch_ = complete.patch;
    nonlocal_limit_ = complete.limit;
    point_targets_ = complete.target_decibels;
  }
  if (refined_lee_) averaging_.enl = asked.enl.value_or(asked.looks_of(scene));
  if (asked.rows.end == kHuge) averaging_.rows.end = scene.shape().rows;
  if (asked.columns.end == kHuge) averaging_.columns.end = scene.shape().columns;
  return asked;
}

void declare_map_format(OptionTable& table, const Format*& format) {
  using namespace formats;
  table
      .choice<const Format*>("format", format,
                             {{"planes", &kHdf5}, {"hdf5", &kHdf5}, {"geotiff", &kGeoTiff}},
                             "Default planes, in HDF5, or geotiff if OUT ends in .tif")
      .placeholder = "planes|geotiff";
}

void declare_image_format(OptionTable& table, const Format*& format) {
  using namespace formats;
  table
      .choice<const Format*>("format", format,
                             {{"planes", &kHdf5},
                              {"hdf5", &kHdf5},
                              {"polsarpro", &kPolsarpro},
                              {"geotiff", &kGeoTiff}},
                             "Default planes, in HDF5, or geotiff if OUT ends in .tif; polsarpro "
                             "makes OUT a directory")
      .placeholder = "planes|polsarpro|geotiff";
}

}  // namespace gpuproc::polsar
