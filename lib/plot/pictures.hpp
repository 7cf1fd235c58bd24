#pragma once

#include "plot/subject.hpp"

/// The kinds of picture. Each streams its datasets once or twice.
namespace gpuproc::plot {

/// A map of any array, or a curve of a vector or of one row of a series.
[[nodiscard]] Figure draw_dataset(const Subject& subject, const std::string& name);
[[nodiscard]] Figure draw_composite(const Subject& subject, const Composite& composite);
[[nodiscard]] Figure draw_class_map(const Subject& subject, const ClassMap& map);
[[nodiscard]] Figure draw_h_alpha_plane(const Subject& subject, const EntropyAlphaPlane& datasets);

}  // namespace gpuproc::plot
