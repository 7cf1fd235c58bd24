#pragma once

#include "options/option_table.hpp"
#include "plot/plot.hpp"

namespace gpuproc {

void declare_plot_options(OptionTable& table, PlotOptions& options);

/// Draws `output` by the hints of the operation that wrote it. A file that names none, such as a
/// PolSARpro directory, is drawn by the first hints in the catalogue that suit it.
void draw_output(const Container& output, const PlotOptions& options,
                 const std::filesystem::path& png, ThreadPool& pool);

/// Draws the output in `file`. As with any output, `png` appears whole or not at all.
void plot_file(const std::filesystem::path& file, const PlotOptions& options,
               const std::filesystem::path& png, bool overwrite);

}  // namespace gpuproc
