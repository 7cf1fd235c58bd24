#pragma once

#include "plot/raster.hpp"
#include "plot/subject.hpp"

/// The kinds of picture. Each streams its datasets once or twice.
namespace gpuproc::plot {

/// A map of any array, or a curve if it has one row or one column.
[[nodiscard]] Figure draw_dataset(const Subject& subject, const std::string& name);
[[nodiscard]] Figure draw_composite(const Subject& subject, const Composite& recipe);
[[nodiscard]] Figure draw_class_map(const Subject& subject, const ClassMap& map);
[[nodiscard]] Figure draw_series_image(const Subject& subject, const SeriesImage& image);
[[nodiscard]] Figure draw_h_alpha_plane(const Subject& subject, const EntropyAlphaPlane& datasets);
[[nodiscard]] Figure draw_lag_profiles(const Subject& subject, const LagProfiles& datasets);
[[nodiscard]] Figure draw_points(const Subject& subject, const Points& columns);

/// The size of the second axis of `source` if that counts channels, and else 1.
[[nodiscard]] Index channels_in(const Subject& subject, const Source& source);
/// The hint for a dataset, or a plain one, with the user's choice of scale.
[[nodiscard]] Quantity quantity_of(const Subject& subject, const std::string& name,
                                   std::size_t rank, bool complex);
/// Layers of one row, as a curve along `x`.
[[nodiscard]] Figure draw_row(const Subject& subject, const Quantity& quantity, const Layers& row,
                              const Ruler& x, const std::string& remark);
/// Fills in a map and its colour bar. If `turned`, the raster's rows run along x.
void paint(Figure& figure, const Subject& subject, const Quantity& quantity, const Raster& raster,
           bool turned = false);
/// The period that --period names, or else all `count` periods of `source`. Throws UsageError if
/// there is no such period.
[[nodiscard]] Range chosen_period(const Subject& subject, const Source& source, Index count);

}  // namespace gpuproc::plot
