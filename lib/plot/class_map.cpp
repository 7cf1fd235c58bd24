#include <algorithm>
#include <cmath>

#include "plot/pictures.hpp"
#include "plot/raster.hpp"
#include "plot/series_layers.hpp"

namespace gpuproc::plot {
namespace {

/// Samples several layers into one raster, in which each cell keeps its last label that is not 0.
Raster last_labels(const Layers& layers, Extent most) {
  Raster raster = sample(layers, layers.layers.begin, most);
  for (Index layer = layers.layers.begin + 1; layer < layers.layers.end; ++layer) {
    std::ranges::transform(
        sample(layers, layer, most).values, raster.values, raster.values.begin(),
        [](double later, double earlier) { return later > 0 ? later : earlier; });
  }
  return raster;
}

Colour colour_of(const ClassMap::Class& one) {
  return {one.colour[0], one.colour[1], one.colour[2]};
}

}  // namespace

Figure draw_class_map(const Subject& subject, const ClassMap& map) {
  const SeriesLayers images = series_layers(subject, map.dataset);
  const std::vector<std::string> dates = recorded_dates(subject);
  // Layers of labels are the intervals between dates.
  const Index chosen = images.layers.layers.begin + 1;
  const bool is_one_interval = subject.options().period && chosen < length_of(dates);
  const Frame frame =
      subject.image_frame(map.title, is_one_interval ? dates[chosen] : "", images.layers.size);
  const Raster raster = last_labels(images.layers, frame.pixels);
  const auto named = static_cast<double>(map.classes.size());
  const Interval ends = subject.options().limits.value_or(
      Interval{named - 0.5, std::max(named, raster.quantile(1)) + 0.5});
  const Ruler bar = map.others_are_dates && !dates.empty() ? Ruler::of_labels("", dates, ends)
                                                           : Ruler::of_labels(map.others, {}, ends);
  Figure figure(frame);
  figure.cells(raster.size, subject.pool(), [&](Index row, Index column) {
    const double value = raster.at(row, column);
    if (value >= 0 && value < named) return colour_of(map.classes[static_cast<Index>(value)]);
    return map.others.empty() ? kNoData : ColourMap::sequential()(bar.fraction_of_value(value));
  });
  if (!map.others.empty()) figure.colour_bar({ColourMap::sequential()}, bar);
  for (const ClassMap::Class& one : map.classes) figure.key(colour_of(one), one.meaning);
  if (raster.has_nan() && !map.others.empty()) figure.key(kNoData, "No data (NaN)");
  return figure;
}

}  // namespace gpuproc::plot
