#include "ops/polsar/series/series.hpp"

#include <algorithm>
#include <string>

#include "core/error.hpp"
#include "core/log.hpp"
#include "ops/polsar/series/chronology.hpp"
#include "ops/polsar/series/date_interpretation.hpp"
#include "ops/polsar/series/dated_files.hpp"
#include "ops/polsar/series/overlap.hpp"
#include "ops/polsar/series/stack.hpp"

namespace gpuproc::polsar {
namespace {

std::vector<Acquisition> find_acquisitions(Inputs& inputs, bool as_given) {
  std::vector<Acquisition> found;
  if (as_given) {
    for (Input& input : inputs.all()) found.push_back({&input, input.path()});
  } else {
    found = dates_in_files(inputs);
  }
  const bool is_no_file =
      found[0].input->is_directory() && &found[0].input->format() == &formats::kHdf5;
  if (found.size() > 1 || is_no_file) return found;
  const std::vector<Acquisition> stacked = dates_in_stack(*found[0].input, inputs, as_given);
  return stacked.empty() ? found : stacked;
}

/// One date as its matrices will be.
struct Matrices {
  const std::string& name;
  const Scene& scene;
  MatrixKind kind;

  [[nodiscard]] std::string in_words() const {
    const std::string channels = scene.channel_names();
    return fmt::format("{} has {} x {} pixels of {}{}", name, scene.shape().rows,
                       scene.shape().columns, to_string(kind),
                       channels.empty() ? "" : " (" + channels + ")");
  }
};

void require_alike(const Matrices& first, const Matrices& other) {
  const Extent size = first.scene.shape();
  const std::string channels = first.scene.channel_names();
  const bool both_named = !channels.empty() && !other.scene.channel_names().empty();
  if (size.rows != other.scene.shape().rows || size.columns != other.scene.shape().columns ||
      other.kind != first.kind ||
      (order_of(first.kind) < 3 && both_named && channels != other.scene.channel_names())) {
    throw InputError("the dates must be on one grid, with the same channels, but {}, and {}",
                     first.in_words(), other.in_words());
  }
  require_same_grid(first.name, first.scene.georeference, other.name, other.scene.georeference,
                    size);
}

/// Whether the input is a single complex image, as ISCE's images and a bare array are.
bool is_lone_complex_image(Input& input) {
  if (input.is_directory() && &input.format() != &formats::kRasters) return false;
  std::vector<DatasetInfo> images = input.main().entries();
  std::erase_if(images, [](const DatasetInfo& entry) { return entry.shape.size() < 2; });
  return images.size() == 1 && images[0].shape.size() == 2 && images[0].encoding &&
         images[0].encoding->is_complex();
}

/// `is_unnamed` is set if a lone image had to be given a channel's name to be found.
Scene find_date(Input& input, SceneOptions& options, SeriesOptions::LoneImage lone,
                bool& is_unnamed) {
  try {
    return options.find(input);
  } catch (const InputError&) {
    if (lone == SeriesOptions::LoneImage::is_refused || !is_lone_complex_image(input)) throw;
  }
  is_unnamed = true;
  OptionTable table;
  options.declare(table);
  table.set("planes", "VV");
  return options.find(input);
}

}  // namespace

void declare_scene_without(OptionTable& table, SceneOptions& scene,
                           const std::vector<std::string>& left_out) {
  OptionTable all;
  scene.declare(all, SceneOptions::Filters::linear);
  for (const Option& option : all.options()) {
    if (std::ranges::count(left_out, option.name) > 0) continue;
    table.section(option.section);
    table.add(option);
  }
}

std::function<Extent(const std::string&)> window_with_neighbours(Index most) {
  return [most](const std::string& text) {
    const bool is_square = text.find_first_of("xX") == std::string::npos;
    const Extent window = values::extent(is_square ? text + "x" + text : text);
    const Index longer = std::max(window.rows, window.columns);
    if (window.rows % 2 == 0 || window.columns % 2 == 0 || longer == 1 || longer > most) {
      throw UsageError("a window has odd sides of up to {}, and more than one pixel, unlike {}",
                       most, text);
    }
    return window;
  };
}

void SeriesOptions::declare(OptionTable& table) {
  // The record names it only if it is set, so that older records stay the same.
  table.flag("as-given", as_given_, "Each IN is one date, in this order, whatever its name says")
      .spell = [this] { return as_given_ ? Json(true) : Json(); };
}

Series SeriesOptions::open(Inputs& inputs, SceneOptions& options, LoneImage lone) const {
  std::vector<Acquisition> found = find_acquisitions(inputs, as_given_);
  if (found.size() < 2) {
    throw UsageError(
        "a series takes two or more dates, and only {} was found; give one IN for each date, a "
        "folder of files that have dates in their names, or a file with a time axis",
        found[0].name);
  }
  if (!as_given_) put_in_order(found);
  Series series;
  std::vector<Scene>& scenes = series.scenes;
  std::vector<SceneOptions> of_dates(found.size(), options);
  std::vector<std::string> names;
  bool is_unnamed = false;
  for (const Acquisition& one : found) {
    scenes.push_back(find_date(*one.input, of_dates[scenes.size()], lone, is_unnamed));
    names.push_back(one.name);
    if (one.date && !as_given_) series.dates.push_back(*one.date);
  }
  options.read_ahead(scenes);
  interpret_dates(scenes, of_dates, found, is_unnamed);
  crop_to_overlap(scenes, names);
  for (std::size_t i = 0; i < scenes.size(); ++i) {
    Averaging own = of_dates[i].averaging_for(scenes[i], MatrixKind::c3, MatrixKind::c3);
    if (own.kind == MatrixKind::t3) own.kind = MatrixKind::c3;
    if (i == 0) {
      options = of_dates[i];
      series.averaging = own;
    }
    require_alike({names[0], scenes[0], series.averaging.kind}, {names[i], scenes[i], own.kind});
    options.keep_common_findings(of_dates[i]);
  }
  return series;
}

Json::Object describe_series(Inputs& inputs) {
  Json::Object facts;
  try {
    std::vector<Acquisition> found = find_acquisitions(inputs, false);
    std::ranges::stable_sort(found, {}, &Acquisition::date);
    std::vector<std::string> dates;
    for (const Acquisition& one : found) {
      if (one.date && found.size() > 1) dates.push_back(one.date->text());
    }
    if (dates.empty()) return facts;
    facts.push_back({"dates", Json::array_of(dates)});
    put_in_order(found);
  } catch (const InputError& error) {
    if (!facts.empty()) facts.push_back({"no_series", error.what()});
  }
  return facts;
}

}  // namespace gpuproc::polsar
