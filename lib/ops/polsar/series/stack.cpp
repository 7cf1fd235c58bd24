#include "ops/polsar/series/stack.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/map/dimensions.hpp"
#include "io/read/read_context.hpp"
#include "io/read/slice.hpp"
#include "io/read/views.hpp"
#include "ops/polsar/inputs/plane_names.hpp"

namespace gpuproc::polsar {
namespace {

/// A file whose arrays have a time axis. Each is opened once for all its dates, as a stored chunk
/// may hold several.
struct Cube {
  const Container& file;
  std::vector<std::string> time_axes;       ///< Arrays may each have their own copy of it.
  std::vector<std::string> unnamed_stacks;  ///< Arrays whose first axis is taken for time.
  std::map<std::string, SourcePtr> opened;

  /// Which of the dataset's axes is time, if any.
  [[nodiscard]] std::optional<Index> place_of_time(const std::string& dataset) const {
    if (std::ranges::count(unnamed_stacks, dataset) > 0) return 0;
    const std::vector<std::string> axes = file.axes_of(dataset);
    const auto time = std::ranges::find_first_of(axes, time_axes);
    if (time == axes.end()) return std::nullopt;
    return time - axes.begin();
  }

  [[nodiscard]] SourcePtr open(const std::string& dataset) {
    SourcePtr& source = opened[dataset];
    if (source) return source;
    const std::vector<std::string> axes = file.axes_of(dataset);
    const auto rows = std::ranges::find_if(axes, [this](const std::string& axis) {
      const Dimension dimension = dimension_of(file, axis);
      return dimension != Dimension::time && dimension != Dimension::band;
    });
    const auto advancing = unnamed_stacks.empty() ? rows - axes.begin() : 1;
    source =
        file.open(dataset, {.partly = true, .advancing_axis = static_cast<std::size_t>(advancing)});
    return source;
  }
};

/// Some `entries` of a file, and of those with a time axis only one `date`.
class OneDate final : public Container {
 public:
  OneDate(std::shared_ptr<Cube> cube, std::vector<DatasetInfo> entries, Index date)
      : cube_(std::move(cube)), entries_(std::move(entries)), date_(date) {}

  [[nodiscard]] const std::filesystem::path& path() const override { return cube_->file.path(); }
  [[nodiscard]] const std::vector<DatasetInfo>& entries() const override { return entries_; }
  [[nodiscard]] Attributes attributes(const std::string& object) const override {
    return cube_->file.attributes(object);
  }
  [[nodiscard]] std::vector<std::string> texts(const std::string& dataset) const override {
    return cube_->file.texts(dataset);
  }
  void verify_unchanged() const override { cube_->file.verify_unchanged(); }

  [[nodiscard]] std::vector<std::string> axes_of(const std::string& dataset) const override {
    std::vector<std::string> axes = cube_->file.axes_of(dataset);
    if (const auto time = cube_->place_of_time(dataset); time && *time < length_of(axes))
      axes.erase(axes.begin() + *time);
    return axes;
  }

  [[nodiscard]] SourcePtr open(const std::string& dataset, ReadOptions options) const override {
    const std::optional<Index> time = cube_->place_of_time(dataset);
    if (!time) return cube_->file.open(dataset, options);
    const SourcePtr all = cube_->open(dataset);
    std::string slice = "[";
    for (Index axis = 0; axis < *time; ++axis) slice += ":,";
    SourcePtr one =
        Slice(fmt::format("{}{}]", slice, date_), all->name(), all->shape(), "").of(all);
    return options.complex_pairs && ends_in_pairs(*one) ? pairs_as_complex(one) : one;
  }

 private:
  std::shared_ptr<Cube> cube_;
  std::vector<DatasetInfo> entries_;
  Index date_;
};

/// The time axes of the file's images. Throws InputError unless they hold the same dates.
std::vector<std::string> time_axes_of(const Container& file) {
  std::vector<std::string> found;
  Index count = 0;
  for (const DatasetInfo& entry : file.entries()) {
    if (entry.shape.size() < 3 || !entry.encoding) continue;
    const std::vector<std::string> axes = file.axes_of(entry.path);
    for (std::size_t i = 0; i < std::min(axes.size(), entry.shape.size()); ++i) {
      if (dimension_of(file, axes[i]) != Dimension::time) continue;
      if (found.empty()) count = entry.shape[i];
      if (std::ranges::count(found, axes[i]) == 0) found.push_back(axes[i]);
      if (entry.shape[i] == count && dates_of(file, axes[i]) == dates_of(file, found[0])) continue;
      throw InputError("{}: the images must have the same dates, but those of {} are not {}",
                       file.path().string(), entry.path, found[0]);
    }
  }
  return found;
}

/// Unlike (row, column, date), or a pulsed radar's (pulse, channel, sample).
bool looks_like_stack(const Shape& shape) {
  constexpr Index kMostDates = 500;
  constexpr Index kFewestRows = 9;
  return shape[2] >= std::min(shape[0], shape[1]) && shape[0] <= kMostDates &&
         shape[1] >= std::min(shape[0], kFewestRows);
}

/// The arrays of three unnamed axes that are named for a channel, or else the file's only array.
std::vector<std::string> unnamed_stacks_of(const Container& file, bool as_given) {
  const bool is_alone = numeric_arrays(file).size() == 1;
  const auto is_named = [&file](const std::string& axis) {
    return dimension_of(file, axis) != Dimension::unnamed;
  };
  std::vector<std::string> found;
  Shape common;
  for (const DatasetInfo& entry : file.entries()) {
    const Shape& shape = entry.shape;
    const bool is_channel =
        is_channel_name(upper_case(entry.path.substr(entry.path.rfind('/') + 1)));
    if (shape.size() != 3 || !entry.encoding || !(is_channel || is_alone) ||
        (shape[2] == 2 && !entry.encoding->is_complex()) ||
        std::ranges::any_of(file.axes_of(entry.path), is_named)) {
      continue;
    }
    if (!as_given && !looks_like_stack(shape)) {
      throw InputError(
          "{}:{} is {}, and does not say which axis holds the dates; put them first, as (date, "
          "row, column), or pass --as-given if they are",
          file.path().string(), entry.path, gpuproc::to_string(shape));
    }
    if (found.empty()) common = shape;
    found.push_back(entry.path);
    if (shape[0] == common[0]) continue;
    throw InputError("{}: the images must have the same dates, but {} has {} and {} has {}",
                     file.path().string(), found[0], common[0], entry.path, shape[0]);
  }
  return found;
}

std::vector<Acquisition> along_time(const std::shared_ptr<Cube>& cube, Input& stack,
                                    Inputs& inputs) {
  std::vector<DatasetInfo> entries;
  std::vector<double> orbits;
  Index count = 0;
  for (DatasetInfo entry : cube->file.entries()) {
    if (const std::optional<Index> time = cube->place_of_time(entry.path)) {
      count = entry.shape[*time];
      // stackstac keeps what the catalogue says of each date.
      if (entry.path.ends_with("relative_orbit") && entry.encoding && entry.shape.size() == 1)
        orbits = read_real_vector(*cube->file.open(entry.path, {}), count);
      if (entry.shape.size() < 3) continue;
      entry.shape.erase(entry.shape.begin() + *time);
    }
    if (std::ranges::count(cube->time_axes, entry.path) == 0) entries.push_back(std::move(entry));
  }
  constexpr Index kMostDates = 100'000;
  if (count > kMostDates)
    throw InputError("{} has {} dates, and the limit is {}", stack.path().string(), count,
                     kMostDates);
  const bool has_axis = !cube->time_axes.empty();
  const std::string& axis = (has_axis ? cube->time_axes : cube->unnamed_stacks).front();
  const std::vector<Date> dates = has_axis ? dates_of(cube->file, axis) : std::vector<Date>();
  if (!has_axis) log::info("the first axis of {} is taken for {} dates", axis, count);
  if (has_axis) stack.context()->axis_origins["date"] = {stack.path(), axis, count};
  std::vector<Acquisition> found(count);
  for (Index i = 0; i < count; ++i) {
    found[i] = {&inputs.keep({stack, std::make_shared<OneDate>(cube, entries, i)}),
                fmt::format("{}:{}[{}]", stack.path().string(), axis, i)};
    if (length_of(dates) == count) found[i].date = dates[i];
    if (length_of(orbits) == count) found[i].track = fmt::format("relative orbit {}", orbits[i]);
  }
  return found;
}

std::vector<Acquisition> by_band_names(const std::shared_ptr<Cube>& cube, Input& stack,
                                       Inputs& inputs) {
  struct Bands {
    Date date;
    std::vector<DatasetInfo> entries;
  };
  std::vector<DatasetInfo> shared;
  std::vector<Bands> groups;
  for (const DatasetInfo& entry : cube->file.entries()) {
    const std::optional<Date> date = date_in(entry.path);
    if (entry.shape.size() < 2) shared.push_back(entry);
    if (entry.shape.size() < 2 || !date) continue;
    auto group = std::ranges::find(groups, *date, &Bands::date);
    if (group == groups.end()) group = groups.insert(group, {*date});
    group->entries.push_back(entry);
  }
  if (groups.size() < 2) return {};
  std::ranges::stable_sort(groups, {}, [&cube](const Bands& bands) {
    return number_in(cube->file.attributes(bands.entries[0].path), "place").value_or(0);
  });
  std::vector<Acquisition> found;
  for (auto& [date, entries] : groups) {
    const std::string band = entries[0].path;
    entries.insert(entries.end(), shared.begin(), shared.end());
    std::ranges::sort(entries, {}, &DatasetInfo::path);
    found.push_back({&inputs.keep({stack, std::make_shared<OneDate>(cube, entries, 0)}),
                     stack.path().string() + ":" + band, date, track_in(band)});
  }
  return found;
}

}  // namespace

std::vector<Acquisition> dates_in_stack(Input& stack, Inputs& inputs, bool as_given) {
  if (stack.format().is_directory) return {};
  const auto cube = std::make_shared<Cube>(Cube{stack.main(), time_axes_of(stack.main())});
  if (!cube->time_axes.empty()) return along_time(cube, stack, inputs);
  if (auto found = by_band_names(cube, stack, inputs); !found.empty()) return found;
  cube->unnamed_stacks = unnamed_stacks_of(stack.main(), as_given);
  return cube->unnamed_stacks.empty() ? std::vector<Acquisition>()
                                      : along_time(cube, stack, inputs);
}

}  // namespace gpuproc::polsar
