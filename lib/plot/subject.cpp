#include "plot/subject.hpp"

#include <cmath>
#include <numbers>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpuproc::plot {
namespace {

/// "slantRange" and "slant_range" as "slant range".
std::string in_words(const std::string& name) {
  std::string words;
  unsigned char last = 0;
  for (const unsigned char letter : name) {
    const bool starts_word = std::isupper(letter) != 0 && std::islower(last) != 0;
    if (starts_word) words += ' ';
    words += static_cast<char>(letter == '_' ? ' ' : starts_word ? std::tolower(letter) : letter);
    last = letter;
  }
  return words;
}

std::string symbol_of(const std::string& units) {
  if (units == "seconds") return "s";
  if (units == "meters" || units == "metres") return "m";
  if (units.starts_with("degrees_")) return "degrees";
  return units == "1" ? "" : units;
}

/// Powers that an output holds in dB. They are drawn like any others.
class LinearPowers final : public Source {
 public:
  explicit LinearPowers(const SourcePtr& decibels)
      : Source({decibels->name(), decibels->shape(), decibels->encoding()}), decibels_(decibels) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    std::vector<double> values(element_count(box.count));
    read_box(*decibels_, box, values.data());
    for (double& value : values) value = std::exp(value * std::numbers::ln10 / 10);
    Decoder(native_encoding(ElementType::float64), type)(
        reinterpret_cast<const std::byte*>(values.data()), length_of(values), out);
  }

 private:
  SourcePtr decibels_;
};

}  // namespace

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
  if (text_in(file_.attributes("/" + name), "power_scale") != "dB") return source;
  return std::make_shared<LinearPowers>(source);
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
  const bool of_image = name == "row" || name == "column";
  // An axis that only names its dimension has no attributes, and no values to read.
  if (!attributes.contains("units") && !attributes.contains("long_name")) {
    return Ruler::of_indices(axis_title(name, "") + (of_image ? "" : " index"), count);
  }
  const std::string units = text_in(attributes, "units").value_or("");
  const std::size_t since = std::min(units.find(" since "), units.size());
  std::string epoch = units.substr(since);
  if (epoch.ends_with("00:00:00"))
    epoch.resize(epoch.size() - std::string_view(" 00:00:00").size());
  // A row or a column stands for some quantity, unless it is just numbered.
  std::string quantity = name;
  const std::string meaning = in_words(text_in(attributes, "long_name").value_or(""));
  if (of_image && !meaning.empty() && !meaning.starts_with(name)) quantity = meaning;
  if (of_image && !epoch.empty()) quantity = "time";
  return Ruler::of_coordinates(axis_title(quantity, units) + epoch,
                               symbol_of(units.substr(0, since)), read_all<double>(*open(name)),
                               !of_image);
}

Frame Subject::frame(const std::string& title, const std::string& remark, Ruler x, Ruler y) const {
  std::string recorded = text_in(file_.attributes("/"), "input").value_or("");
  // Several inputs are a JSON list.
  const bool has_others = recorded.starts_with("[\"") && recorded.find("\",") != std::string::npos;
  if (recorded.starts_with("[\"")) recorded = recorded.substr(2, recorded.find('"', 2) - 2);
  const std::filesystem::path input = recorded;
  const std::string name = (input.has_filename() ? input : input.parent_path()).filename();
  std::vector<std::string> subtitle{has_others ? name + " and others" : name, remark};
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
