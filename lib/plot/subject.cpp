#include "plot/subject.hpp"

#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc::plot {
namespace {

std::string axis_title(std::string name, const std::string& units) {
  if (name == "frequency") return "Doppler frequency";
  if (name == "ranges") return "Range gate";
  if (name == "range" && units.starts_with("sample")) return "Delay";
  if (name == "sample") return "Sample of the code";
  name.front() = static_cast<char>(std::toupper(name.front()));
  return name;
}

}  // namespace

Subject::Subject(Inputs& inputs, PlotOptions options)
    : options_(std::move(options)), path_(inputs.path()) {
  if (!PolsarproDirectory::recognises(path_)) {
    file_ = &inputs.main();
    entries_ = file_->entries();
    root_ = file_->attributes("/");
    return;
  }
  const PolsarproDirectory& directory = directory_.emplace(inputs);
  for (const std::string& plane : directory.planes()) {
    entries_.push_back({.path = "/" + plane, .shape = directory.shape(), .encoding = Encoding()});
  }
}

InputError Subject::error(const std::string& problem) const {
  return InputError("{} {}. It holds {}", path_.string(), problem,
                    directory_ ? join(directory_->planes(), ", ") : list_datasets(*file_));
}

std::string Subject::command() const { return text_in(root_, "command").value_or(""); }

const Entry* Subject::find(const std::string& name) const {
  for (const Entry& entry : entries_) {
    if (entry.encoding && entry.path == "/" + name) return &entry;
  }
  return nullptr;
}

std::string Subject::resolve(const std::string& text) const {
  std::string name = text.substr(text.starts_with('/') ? 1 : 0);
  if (has(name)) return name;
  std::vector<std::string> matches;
  for (const Entry& entry : entries_) {
    if (lower_case(entry.path).ends_with("/" + lower_case(name))) matches.push_back(entry.path);
  }
  return matches.size() == 1 ? matches.front().substr(1) : name;
}

SourcePtr Subject::open(const std::string& name) const {
  if (!has(name)) throw error("has no numeric dataset /" + name);
  if (directory_) {
    const bool scattering = name.size() == 3 && name.front() == 's';  // s11 to s22.
    return directory_->open(name, scattering ? ElementType::complex64 : ElementType::float32);
  }
  SourcePtr source = file_->open("/" + name, {});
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
  const Entry* axis = find(name);
  const bool fits = axis != nullptr && axis->shape == Shape{count} && count <= kMostCoordinates;
  const Attributes attributes = fits ? file_->attributes(axis->path) : Attributes();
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
  const std::filesystem::path input = text_in(root_, "input").value_or("");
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
