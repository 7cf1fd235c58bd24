#include "plot/subject.hpp"

#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc::plot {

std::string Subject::axis_title(std::string name, const std::string& units) const {
  for (const AxisTitle& hint : hints_.axes) {
    if (hint.axis == name && units.starts_with(hint.only_in_units)) return hint.title;
  }
  name.front() = static_cast<char>(std::toupper(name.front()));
  return name;
}

InputError Subject::error(const std::string& problem) const {
  return InputError("{} {}. It holds {}", file_.path().string(), problem, list_datasets(file_));
}

const DatasetInfo* Subject::find(const std::string& name) const {
  for (const DatasetInfo& entry : file_.entries()) {
    if (entry.encoding && entry.path == "/" + name) return &entry;
  }
  return nullptr;
}

std::string Subject::resolve(const std::string& text) const {
  std::string name = text.substr(text.starts_with('/') ? 1 : 0);
  if (find(name) != nullptr) return name;
  std::vector<std::string> matches;
  for (const DatasetInfo& entry : file_.entries()) {
    if (lower_case(entry.path).ends_with("/" + lower_case(name))) matches.push_back(entry.path);
  }
  return matches.size() == 1 ? matches.front().substr(1) : name;
}

SourcePtr Subject::open(const std::string& name) const {
  if (find(name) == nullptr) throw error("has no numeric dataset /" + name);
  SourcePtr source = file_.open("/" + name, {});
  if (element_count(source->shape()) == 0) throw InputError("{} is empty", source->name());
  return source;
}

SourcePtr Subject::open(const std::string& name, std::size_t rank) const {
  SourcePtr source = open(name);
  if (source->shape().size() != rank) {
    throw InputError(
        "{} has the shape {}, but this picture needs {} dimensions; --dataset draws "
        "any array",
        source->name(), to_string(source->shape()), rank);
  }
  return source;
}

SourcePtr Subject::open_like(const std::string& name, const Source& model) const {
  SourcePtr source = open(name);
  if (source->shape() != model.shape()) {
    throw InputError("{} has the shape {}, but {} has {}", source->name(),
                     to_string(source->shape()), model.name(), to_string(model.shape()));
  }
  return source;
}

Ruler Subject::ruler(const std::string& name, Index count) const {
  constexpr Index kMostCoordinates = 16 * kMiB;
  const DatasetInfo* axis = find(name);
  const bool fits = axis != nullptr && axis->shape == Shape{count} && count <= kMostCoordinates;
  const Attributes attributes = fits ? file_.attributes(axis->path) : Attributes();
  // An axis that only names its dimension has no attributes, and no values to read.
  if (!attributes.contains("units") && !attributes.contains("long_name")) {
    return Ruler::of_indices(
        name == "row" || name == "column" ? axis_title(name, "") : axis_title(name, "") + " index",
        count);
  }
  std::string units = text_in(attributes, "units").value_or("");
  std::string title = axis_title(name, units);
  if (units.starts_with("seconds")) {
    title += units.substr(std::string_view("seconds").size());  // " since" the epoch.
    units = "s";
  }
  return Ruler::of_coordinates(title, units == "1" ? "" : units, read_all<double>(*open(name)));
}

Frame Subject::frame(const std::string& title, const std::string& remark, Ruler x, Ruler y) const {
  const std::filesystem::path input = text_in(file_.attributes("/"), "input").value_or("");
  std::vector<std::string> subtitle{(input.has_filename() ? input : input.parent_path()).filename(),
                                    remark};
  std::erase(subtitle, "");
  return {.title = options_.title.empty() ? title : options_.title,
          .subtitle = join(subtitle, "  ·  "),
          .x = std::move(x),
          .y = std::move(y),
          .pixels = Figure::kLargestFrame};
}

Frame Subject::image_frame(const std::string& title, const std::string& remark, Extent size) const {
  constexpr Index kLeastSide = 280;
  Frame image = frame(title, remark, ruler("column", size.columns), ruler("row", size.rows));
  image.y_down = true;
  const double aspect = static_cast<double>(size.columns) / static_cast<double>(size.rows);
  const auto [rows, columns] = image.pixels;
  image.pixels = {
      std::clamp<Index>(std::lround(static_cast<double>(columns) / aspect), kLeastSide, rows),
      std::clamp<Index>(std::lround(static_cast<double>(rows) * aspect), kLeastSide, columns)};
  return image;
}

Interval opened_up(Interval ends) {
  const double size = std::max(std::abs(ends.low), std::abs(ends.high));
  if (std::isnormal(size) && ends.high - ends.low > size * 1e-6) return ends;
  const double margin = std::isnormal(size) ? size / 10 : 1;
  return {ends.low - margin, ends.high + margin};
}

}  // namespace gpuproc::plot
