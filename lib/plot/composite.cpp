#include <cmath>

#include "core/error.hpp"
#include "plot/pictures.hpp"
#include "plot/raster.hpp"

namespace gpuproc::plot {
namespace {

using Sources = std::map<std::string, SourcePtr>;

/// Adds the terms that one dataset gives to a tile's primaries.
void add_terms(const Composite& recipe, const std::string& name, const Source& source, Range rows,
               Range columns, double* out) {
  const Index order = std::max<Index>(recipe.matrix_order, 1);
  const Index parts = source.encoding().is_complex() ? 2 : 1;
  const Index stride = order * order * parts;
  const Index pixels = rows.size() * columns.size();
  Box box = matrix_box(rows, columns);
  box.start.resize(source.shape().size(), 0);
  box.count.resize(source.shape().size(), order);
  const auto values = std::make_unique_for_overwrite<float[]>(pixels * stride);
  source.read(box, floating_type(parts == 2, true), reinterpret_cast<std::byte*>(values.get()));
  for (Index primary = 0; primary < 3; ++primary) {
    for (const Composite::Term& term : recipe.primaries[primary].terms) {
      if (term.dataset != name) continue;
      const float* first = &values[recipe.matrix_order > 0 ? (term.i * order + term.j) * parts : 0];
      for (Index i = 0; i < pixels; ++i) out[3 * i + primary] += term.weight * first[i * stride];
    }
  }
}

/// The datasets of all terms, which have one shape.
Sources sources_of(const Subject& subject, const Composite& recipe) {
  const std::string& name = recipe.primaries[0].terms[0].dataset;
  Sources sources{{name, subject.open(name, recipe.matrix_order > 0 ? 4 : 2)}};
  for (const Composite::Primary& primary : recipe.primaries) {
    for (const Composite::Term& term : primary.terms) {
      if (!sources.contains(term.dataset))
        sources.emplace(term.dataset, subject.open_like(term.dataset, *sources.at(name)));
    }
  }
  return sources;
}

Layers mix(const Composite& recipe, const Sources& sources) {
  const auto read = [&](Index /*layer*/, Range rows, Range columns, double* out) {
    std::fill_n(out, 3 * rows.size() * columns.size(), 0);
    for (const auto& [name, source] : sources) add_terms(recipe, name, *source, rows, columns, out);
  };
  const Shape& shape = sources.begin()->second->shape();
  return {.size = {shape[0], shape[1]}, .components = 3, .read = read};
}

/// Even in a forest the cross-polar power is the weakest, and would leave it grey. So green is
/// raised towards the others' level, by whole decibels and never by many; returns how many.
int lift_green(Raster& raster) {
  constexpr double kMostDecibels = 6;
  Raster green;
  for (Index i = 1; i < length_of(raster.values); i += 3) green.values.push_back(raster.values[i]);
  const double gap = 10 * std::log10(raster.quantile(0.9) / green.quantile(0.9));
  const int lift = std::isfinite(gap) ? static_cast<int>(std::clamp(gap, 0.0, kMostDecibels)) : 0;
  const double gain = std::pow(10, lift / 10.0);
  for (Index i = 1; i < length_of(raster.values); i += 3) raster.values[i] *= gain;
  return lift;
}

/// Every plain colour can occur in a composite, so what lies under its NaN cells is hatched.
void hatch(Figure& figure, Extent pixels, ThreadPool& pool) {
  figure.cells(pixels, pool,
               [](Index row, Index column) { return (row + column) % 12 < 3 ? kPaper : kNoData; });
}

}  // namespace

/// The primaries share one scale, so that a pixel's hue tells which mechanism is the stronger.
Figure draw_composite(const Subject& subject, const Composite& recipe) {
  constexpr double kWidestDecibels = 20;
  constexpr std::array<Colour, 3> kPrimaries{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  const Sources sources = sources_of(subject, recipe);
  const Layers layers = mix(recipe, sources);
  const Frame frame = subject.image_frame(recipe.title, "", layers.size);
  Raster raster = shrink(layers, frame.pixels, Keep::largest, frame.y, frame.x, subject.pool());
  const int lift = recipe.lift_green ? lift_green(raster) : 0;
  const bool decibels = subject.options().decibels.value_or(true);
  if (decibels) raster.to_decibels(subject.pool());
  const double high = raster.quantile(0.99);
  const double low =
      decibels ? std::clamp(raster.quantile(0.02), high - kWidestDecibels, high - 3) : 0;
  const Ruler bar("Power", decibels ? "dB" : "",
                  subject.options().limits.value_or(opened_up({low, high})));

  Figure figure(frame);
  const bool has_gaps = raster.has_nan();
  if (has_gaps) hatch(figure, frame.pixels, subject.pool());
  figure.cells(raster.size, subject.pool(), [&](Index row, Index column) {
    const auto level = [&](Index primary) {
      return std::clamp(bar.fraction_of_value(raster.at(row, column, primary)), 0.0, 1.0);
    };
    const Colour colour{level(0), level(1), level(2)};
    return std::isnan(colour.red + colour.green + colour.blue) ? std::nullopt
                                                               : std::optional(colour);
  });
  std::vector<ColourMap> ramps;
  for (Index primary = 0; primary < 3; ++primary) {
    ramps.push_back(ColourMap::ramp(kPrimaries[primary]));
    figure.key(kPrimaries[primary],
               recipe.primaries[primary].meaning +
                   (primary == 1 && lift > 0 ? fmt::format(" (+{} dB)", lift) : ""));
  }
  figure.colour_bar(ramps, bar);
  if (has_gaps) figure.caption("Hatched: no data (NaN)");
  return figure;
}

}  // namespace gpuproc::plot
