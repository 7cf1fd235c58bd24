#include <cmath>

#include "plot/pictures.hpp"
#include "plot/raster.hpp"

namespace gpuproc::plot {
namespace {

/// The pixel in the middle of each cell. Neither a mean nor the largest of some labels means
/// anything.
Raster sample(const Source& image, Extent most) {
  const Extent size{image.shape()[0], image.shape()[1]};
  Raster raster{.size = {std::min(size.rows, most.rows), std::min(size.columns, most.columns)}};
  const auto middle = [](Index cell, Index cells, Index pixels) {
    return (2 * cell + 1) * pixels / (2 * cells);
  };
  std::vector<float> line(size.columns);
  for (Index y = 0; y < raster.size.rows; ++y) {
    const Index row = middle(y, raster.size.rows, size.rows);
    read_box(image, matrix_box({row, row + 1}, {0, size.columns}), line.data());
    for (Index x = 0; x < raster.size.columns; ++x) {
      raster.values.push_back(line[middle(x, raster.size.columns, size.columns)]);
    }
  }
  return raster;
}

Colour colour_of(const ClassMap::Class& one) {
  return {one.colour[0], one.colour[1], one.colour[2]};
}

}  // namespace

Figure draw_class_map(const Subject& subject, const ClassMap& map) {
  const SourcePtr image = subject.open(map.dataset, 2);
  if (image->encoding().is_complex())
    throw InputError("{} is complex, and holds no classes", image->name());
  const Frame frame = subject.image_frame(map.title, "", {image->shape()[0], image->shape()[1]});
  const Raster raster = sample(*image, frame.pixels);
  const auto named = static_cast<double>(map.classes.size());
  const Ruler bar(map.others, "",
                  subject.options().limits.value_or(
                      Interval{named - 0.5, std::max(named, raster.quantile(1)) + 0.5}));
  Figure figure(frame);
  figure.cells(raster.size, [&](Index row, Index column) {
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
