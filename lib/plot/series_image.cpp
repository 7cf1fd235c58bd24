#include <fmt/core.h>

#include "core/text.hpp"
#include "plot/pictures.hpp"
#include "plot/series_layers.hpp"

namespace gpuproc::plot {
namespace {

std::string date_in_words(const std::vector<std::string>& dates, double number) {
  const bool is_known = number >= 0 && number < static_cast<double>(dates.size());
  return is_known ? dates[static_cast<Index>(number)] : fmt::format("date {}", number);
}

/// Says which of the images is drawn.
std::string remark_on(const Subject& subject, const SeriesImage& image,
                      const SeriesLayers& series) {
  const std::vector<std::string> dates = recorded_dates(subject);
  const Range layers = series.layers.layers;
  if (image.layers == SeriesImage::Layers::dates)
    return date_in_words(dates, static_cast<double>(layers.begin));
  if (layers.size() > 1) {
    return fmt::format("mean of {} pairs{}", layers.size(),
                       dates.empty() ? "" : ", " + dates.front() + " to " + dates.back());
  }
  if (!series.bands.empty())
    return join(split(series.bands[layers.begin].substr(image.name.size() + 1), '_'), " and ");
  std::vector<std::string> pair;
  for (const char* name : {"first", "second"}) {
    const DatasetInfo* listed = subject.find(name);
    if (listed == nullptr || element_count(listed->shape) < layers.end)
      return fmt::format("pair {}", layers.begin);
    double number = 0;
    read_flat(*subject.open(name), layers, &number);
    pair.push_back(date_in_words(dates, number));
  }
  return join(pair, " and ");
}

}  // namespace

Figure draw_series_image(const Subject& subject, const SeriesImage& image) {
  SeriesLayers series = series_layers(subject, image.name);
  Layers& layers = series.layers;
  if (!image.averages) layers.layers.begin = layers.layers.end - 1;
  const Quantity quantity = quantity_of(subject, image.name, 3, false);
  const Frame frame =
      subject.image_frame(quantity.title, remark_on(subject, image, series), layers.size);
  Raster raster = quantity.is_phase ? sample(layers, layers.layers.begin, frame.pixels)
                                    : shrink(layers, frame.pixels, quantity.keep, frame.y, frame.x,
                                             subject.pool());
  if (quantity.decibels) raster.to_decibels(subject.pool());
  Figure figure(frame);
  paint(figure, subject, quantity, raster);
  return figure;
}

}  // namespace gpuproc::plot
