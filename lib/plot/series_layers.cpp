#include "plot/series_layers.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/text.hpp"

namespace gpuproc::plot {

std::vector<std::string> bands_of(const Subject& subject, const std::string& name) {
  const std::string start = "/" + name + "_";
  std::vector<std::pair<double, std::string>> found;
  for (const DatasetInfo& entry : subject.file().entries()) {
    if (!entry.path.starts_with(start) || entry.shape.size() != 2 ||
        std::isdigit(static_cast<unsigned char>(entry.path[start.size()])) == 0) {
      continue;
    }
    found.emplace_back(number_in(subject.file().attributes(entry.path), "place").value_or(0),
                       entry.path.substr(1));
  }
  std::ranges::sort(found);
  std::vector<std::string> bands(found.size());
  std::ranges::transform(found, bands.begin(), [](const auto& band) { return band.second; });
  return bands;
}

SeriesLayers series_layers(const Subject& subject, const std::string& name) {
  SeriesLayers series;
  if (subject.find(name) == nullptr) series.bands = bands_of(subject, name);
  const std::string& first_name = series.bands.empty() ? name : series.bands.front();
  const SourcePtr first = subject.open(first_name);
  if (first->encoding().is_complex() || first->shape().size() < 2 || first->shape().size() > 3) {
    throw InputError("{} is {} {}, but this picture needs real images; --dataset draws any array",
                     first->name(), to_string(first->encoding()), to_string(first->shape()));
  }
  std::vector<Layers> each{layers_of(first, false)};
  for (std::size_t band = 1; band < series.bands.size(); ++band)
    each.push_back(layers_of(subject.open_like(series.bands[band], *first), false));
  const Index count = std::max(each.front().layers.size(), length_of(each));
  const std::optional<Index> period = subject.options().period;
  if (period >= count)
    throw UsageError(About{"period"}, "--period {}: the last of {} is {}", *period, name,
                     count - 1);
  const double no_data =
      number_in(subject.file().attributes("/" + first_name), "no_data").value_or(NAN);
  const auto read = [each, no_data](Index layer, Range rows, Range columns, double* out) {
    const Index band = each.size() > 1 ? layer : 0;
    each[band].read(layer - band, rows, columns, out);
    std::replace(out, out + rows.size() * columns.size(), no_data, double{NAN});
  };
  series.layers = {.size = each.front().size,
                   .layers = period ? Range{*period, *period + 1} : Range{0, count},
                   .read = read};
  return series;
}

std::vector<std::string> recorded_dates(const Subject& subject) {
  const std::optional<std::string> all = text_in(subject.file().attributes("/"), "acquisitions");
  std::vector<std::string> dates = all ? split(*all, ',') : std::vector<std::string>();
  for (std::string& date : dates) date = date.substr(0, date.find('T'));
  return dates;
}

}  // namespace gpuproc::plot
