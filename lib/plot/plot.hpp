#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "io/container.hpp"
#include "plot/hints.hpp"

namespace gpuproc {

/// What to draw and how. Whatever is unset is chosen to suit the data.
struct PlotOptions {
  std::string dataset;
  std::string product;  ///< The product name of a plot::Picture.
  std::optional<Index> period;
  std::optional<bool> decibels;
  std::optional<plot::Interval> limits;  ///< In the unit of the colour bar.
  std::string title;
};

/// Loads what drawing needs, so that a job finds out before its work. Throws DeviceError.
void prepare_drawing();

/// Draws `output` as the PNG file `png`. Its memory does not grow with the size of the datasets.
void draw_picture(const Container& output, const plot::Hints& hints, const PlotOptions& options,
                  const std::filesystem::path& png, ThreadPool& pool);

}  // namespace gpuproc
