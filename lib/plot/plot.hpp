#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/thread_pool.hpp"
#include "io/inputs.hpp"

namespace gpuproc {

struct Interval {
  double low = 0;
  double high = 1;
};

/// What to draw and how. Whatever is unset is chosen to suit the data.
struct PlotOptions {
  std::string dataset;
  std::string product;  ///< haalpha, freeman, yamaguchi or pauli.
  std::optional<Index> period;
  std::optional<bool> decibels;
  std::optional<Interval> limits;  ///< In the unit of the colour bar.
  std::string title;
};

/// Draws a gpuproc output, an HDF5 file or a PolSARpro directory, as the PNG file `png`.
/// Its memory does not grow with the size of the datasets.
void draw_picture(Inputs& output, const std::filesystem::path& png, const PlotOptions& options);

/// The natural picture of `output`.
void draw_picture(const std::filesystem::path& output, const std::filesystem::path& png,
                  ThreadPool& pool);

}  // namespace gpuproc
