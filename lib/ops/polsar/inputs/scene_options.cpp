#include "ops/polsar/inputs/scene_options.hpp"

#include <algorithm>
#include <set>

#include "core/log.hpp"
#include "kernels/nonlocal/kernel.hpp"
#include "ops/polsar/inputs/intensities.hpp"
#include "ops/polsar/inputs/plane_names.hpp"
#include "ops/polsar/survey/contents.hpp"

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
  if (lower_case(text) == "co" || lower_case(text) == "cross") return lower_case(text);
  throw UsageError("'{}' is none of HH, HV, VH, VV, RH, RV, LH, LV, co and cross", text);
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

}  // namespace

void SceneOptions::declare(OptionTable& table, Filters filters) {
  filters_ = filters;
  table.section("Scene");
  for (const std::string name : {"HH", "HV", "VH", "VV", "RH", "RV", "LH", "LV"}) {
    const auto set = [this, name](const std::string& text) {
      if (text.empty()) throw UsageError("needs the name of a dataset");
      choice_.locations[name] = text;
    };
    const auto spell = [this, name] {
      return choice_.locations.contains(name) ? Json(choice_.locations.at(name)) : Json();
    };
    table.add({lower_case(name), Option::Kind::input, "DATASET",
               "The image of channel " + name + "; default: the one of that name", set, spell,
               Option::Type::path});
  }
  add_names(table, "planes", choice_.planes, plane_name,
            "What the bands hold, in order, as in C11,C12_real,C12_imag,C22 or VV,VH");
  add_names(table, "channels", channels_, channel_name,
            "The channels that a stored matrix was made of, as in RH,RV or cross,co");
  table.choice<InputScale>("input-scale", choice_.scale,
                           {{"power", InputScale::power},
                            {"amplitude", InputScale::amplitude},
                            {"db", InputScale::decibels}},
                           "What real images hold; default: what their units, names or values say");
  // Where these two choose among channels, the channels' locations are recorded instead.
  table
      .choice<char>("nisar-band", choice_.band, {{"L", 'L'}, {"S", 'S'}},
                    "The band of a NISAR product; default: the first present")
      .affects_values = records_sub_band_;
  table
      .choice<char>("nisar-frequency", choice_.frequency, {{"A", 'A'}, {"B", 'B'}},
                    "The sub-band of a NISAR product; default: the first present")
      .affects_values = records_sub_band_;
  table.flag("keep-all-samples", choice_.keep_all_samples,
             "Ignore a NISAR product's valid ranges and mask, and PolSARpro's mask");
  table.choice<std::string>("calibrate", choice_.calibration,
                            {{"beta0", "beta0"}, {"sigma0", "sigma0"}, {"gamma0", "gamma0"}},
                            "Calibrate a NISAR product to this backscatter, with its own tables");
  using enum MatrixKind;
  table.choice<MatrixKind>("matrix", choice_.matrix,
                           {{"C2", c2}, {"C3", c3}, {"T3", t3}, {"C4", c4}},
                           "The kind of matrix; default C3, or C2 for two channels. To choose two "
                           "of more, name them, as in --vv VV --vh VH");
  declare_averaging(table);
  if (filters == Filters::all) declare_adaptive_filters(table);
  table.value("enl", "L", looks_.of_pixel, values::positive_real,
              "The equivalent looks of one input pixel; default: recorded, or measured");
  table.value("equivalent-looks", "L", looks_.equivalent, values::positive_real,
              "The equivalent looks after --looks and --boxcar; default: measured");
}

void SceneOptions::declare_averaging(OptionTable& table) {
  table.section("Cropping and averaging");
  table.value("rows", "A:B", averaging_.rows, values::range, "Crop to these rows");
  table.value("columns", "A:B", averaging_.columns, values::range, "Crop to these columns");
  gains_.declare(table);
  table.value("looks", "ROWSxCOLUMNS", averaging_.looks, values::extent,
              "Multilook: average blocks of this size into one pixel each");
  table
      .value("boxcar", "W|ROWSxCOLUMNS", boxcar_, boxcar_window,
             "Average over a sliding window with odd sides, after any --looks")
      .spell = [this] {
    if (!boxcar_) return Json();
    return boxcar_->rows == boxcar_->columns ? Json(boxcar_->rows) : spelling_of(*boxcar_);
  };
}

void SceneOptions::declare_adaptive_filters(OptionTable& table) {
  table
      .value("refined-lee", "W", refined_lee_, refined_lee_window,
             "In place of --boxcar: filter speckle and keep edges; W is 5, 7, 9 or 11")
      .excludes = {"boxcar"};
  table.choice<LeeSide>(
      "lee-side", lee_side_, {{"nearer", LeeSide::nearer}, {"darker", LeeSide::darker}},
      "The half window that refined Lee averages; default nearer. PolSARpro uses darker");
  table
      .value("nonlocal", "W", nonlocal_, odd_window_within(3, 101),
             "Filter speckle by non-local means over a W x W search window, such as 21")
      .excludes = {"refined-lee"};
  table.value("patch", "P", patch_, odd_window_within(1, kLargestPatch),
              "Non-local means compare P x P patches; default 3");
  table.value("nonlocal-limit", "H", nonlocal_limit_, values::positive_real,
              "The distance beyond which patches count as different; default: from the looks");
  table.value("point-targets", "DB", point_targets_, values::positive_real,
              "Non-local means keep pixels that are DB above their surroundings; default: from the "
              "looks, or none with --nonlocal-limit");
}

void SceneOptions::declare_deorient(OptionTable& table) {
  add_flag(table, "deorient", averaging_.deorient,
           "Rotate T3 so that T33 is least, and write the angle as /orientation");
}

void SceneOptions::declare_finishing(OptionTable& table) {
  declare_deorient(table);
  add_flag(table, "db", averaging_.decibels, "Write powers in decibels");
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
    log::info("the input says that it was made of {}; --channels overrides that",
              matrices.channels);
  }
  matrices.channels = given;
}

/// SNAP has been seen to put VH in C11. The co-polar channel is the stronger by far.
void SceneOptions::order_listed_channels(Scene& scene) {
  StoredMatrices& matrices = *scene.matrices;
  if (matrices.listed_channels.empty() || !matrices.channels.empty()) return;
  matrices.channels = matrices.listed_channels;
  if (matrices.channels != "VV, VH" || share_with_stronger_second(scene) <= 0.5) return;
  log::info("C22 is the stronger, so the channels are taken for --channels VH,VV");
  matrices.channels = "VH, VV";
  channels_ = {"VH", "VV"};
}

Scene SceneOptions::find(Input& input) {
  choice_.rows = averaging_.rows;
  choice_.columns = averaging_.columns;
  Scene scene = find_scene(input, choice_);
  if (!scene.sub_band.empty()) {
    records_sub_band_ = true;
    choice_.band = scene.sub_band[0];
    choice_.frequency = scene.sub_band[1];
  }
  for (const Polarisation& channel : scene.channels) {
    if (!channel.location.empty()) choice_.locations[channel.name] = channel.location;
  }
  return scene;
}

Scene SceneOptions::interpret(Scene scene, const Input& input) {
  choice_.scale = make_intensities(scene, choice_, input.path());
  if (!channels_.empty()) name_channels(scene);
  if (scene.matrices) order_listed_channels(scene);
  gains_.apply(scene, input.path());
  return scene;
}

void SceneOptions::find_co_polar_channel(Scene& scene) {
  constexpr double kClearlyStronger = 0.7;  // In single looks, that takes 3.7 dB.
  if (!scene.matrices || order_of(scene.matrices->kind) != 2) return;
  const std::string names = scene.matrices->channels;
  const bool is_named = !names.empty();
  // A name that the user gave may be a slip; one that the file gives is not.
  if (is_named && (choice_.planes.empty() || !is_co_and_cross(names))) return;
  if (share_with_stronger_second(scene) < kClearlyStronger) return;
  if (is_named) {
    log::warning("of {}, the cross-polar channel is by far the stronger; check --planes", names);
    return;
  }
  log::info(
      "C22 is by far the stronger, so it is taken for the co-polar channel (--channels cross,co); "
      "--channels VH,VV would also name them");
  scene.matrices->channels = "cross, co";
  channels_ = {"cross", "co"};
}

void SceneOptions::keep_common_findings(const SceneOptions& other) {
  if (choice_.scale != other.choice_.scale) choice_.scale.reset();
  if (channels_ != other.channels_) channels_.clear();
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
  if ((looks_.of_pixel || looks_.equivalent) && filters_ == Filters::all && !refined_lee_ &&
      !nonlocal_) {
    const char* name = looks_.of_pixel ? "enl" : "equivalent-looks";
    throw UsageError(About{name}, "--{} applies only to --refined-lee and --nonlocal", name);
  }
  if (lee_side_ && !refined_lee_) {
    throw UsageError(About{"lee-side"}, "--lee-side applies only to --refined-lee");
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
  if (refined_lee_) lee_side_ = averaging_.lee_side = lee_side_.value_or(LeeSide::nearer);
  Averaging averaging = fitted(averaging_, scene);
  if (filters_ == Filters::all) {
    require_valid_pixels({&scene, 1}, averaging.kind, {averaging.rows, averaging.columns},
                         averaging.averages());
  }
  if (refined_lee_ || nonlocal_) complete_filter(scene, averaging, looks_);

  choice_.matrix = is_diagonal(averaging.kind) ? std::nullopt : std::optional(averaging.kind);
  declines_averaging_ = boxcar_ && averaging.window_pixels() == 1;
  if (declines_averaging_) boxcar_.reset();
  if (averaging.nonlocal) {
    patch_ = averaging.nonlocal->patch;
    nonlocal_limit_ = averaging.nonlocal->limit;
    point_targets_ = averaging.nonlocal->target_decibels;
  }
  if (averaging_.rows.end == kHuge) averaging_.rows.end = scene.shape().rows;
  if (averaging_.columns.end == kHuge) averaging_.columns.end = scene.shape().columns;
  return averaging;
}

void SceneOptions::average_single_looks(const Scene& scene, Averaging& averaging) {
  if (averaging.averages() || !is_single_look(scene, {averaging.rows, averaging.columns})) return;
  boxcar_ = averaging.window =
      declines_averaging_ ? Extent() : boxcar_for_full_rank(scene, averaging);
  require_valid_pixels({&scene, 1}, averaging.kind, {averaging.rows, averaging.columns},
                       averaging.averages());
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

std::vector<std::string> unlisted_for_scenes(std::vector<std::string> own) {
  own.insert(own.end(), {"raw", "raw-offset", "raw-channels"});
  return own;
}

}  // namespace gpuproc::polsar
