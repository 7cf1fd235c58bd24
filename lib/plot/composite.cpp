#include <cmath>

#include "core/error.hpp"
#include "plot/pictures.hpp"
#include "plot/raster.hpp"

namespace gpuproc::plot {
namespace {

using Term = Composite::Term;

/// Fills `out` with the real parts of a term's values in a tile.
using TermReader = std::function<void(const Term&, Range rows, Range columns, double* out)>;

Layers mix(const Composite& recipe, Extent size, const TermReader& read_term) {
  const auto read = [&, part = std::vector<double>()](Index /*layer*/, Range rows, Range columns,
                                                      double* out) mutable {
    part.resize(rows.size() * columns.size());
    std::fill_n(out, 3 * part.size(), 0);
    for (Index primary = 0; primary < 3; ++primary) {
      for (const Term& term : recipe.primaries[primary].terms) {
        read_term(term, rows, columns, part.data());
        for (Index i = 0; i < length_of(part); ++i) out[3 * i + primary] += term.weight * part[i];
      }
    }
  };
  return {.size = size, .components = 3, .read = read};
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
void hatch(Figure& figure, Extent pixels) {
  figure.cells(pixels,
               [](Index row, Index column) { return (row + column) % 12 < 3 ? kPaper : kNoData; });
}

/// The primaries share one scale, so that a pixel's hue tells which mechanism is the stronger.
Figure draw_mix(const Subject& subject, const Composite& recipe, const Shape& shape,
                const TermReader& read_term) {
  constexpr double kWidestDecibels = 20;
  constexpr std::array<Colour, 3> kPrimaries{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  const Extent size{shape[0], shape[1]};
  const Frame frame = subject.image_frame(recipe.title, "", size);
  Raster raster =
      shrink(mix(recipe, size, read_term), frame.pixels, Keep::largest, frame.y, frame.x);
  const int lift = recipe.lift_green ? lift_green(raster) : 0;
  const bool decibels = subject.options().decibels.value_or(true);
  if (decibels) raster.to_decibels();
  const double high = raster.quantile(0.99);
  const double low =
      decibels ? std::clamp(raster.quantile(0.02), high - kWidestDecibels, high - 3) : 0;
  const Ruler bar("Power", decibels ? "dB" : "",
                  subject.options().limits.value_or(opened_up({low, high})));

  Figure figure(frame);
  if (raster.has_nan()) hatch(figure, frame.pixels);
  figure.cells(raster.size, [&](Index row, Index column) {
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
  if (raster.has_nan()) figure.caption("Hatched: no data (NaN)");
  return figure;
}

Figure draw_matrices(const Subject& subject, const Composite& recipe) {
  const SourcePtr matrix = subject.open(recipe.primaries[0].terms[0].dataset, 4);
  const Index order = matrix->shape()[3];
  std::vector<Complex64> tile;
  Shape tile_start;
  const auto read_term = [&](const Term& term, Range rows, Range columns, double* out) {
    const Box box{{rows.begin, columns.begin, 0, 0}, {rows.size(), columns.size(), order, order}};
    if (box.start != tile_start) {
      tile.resize(element_count(box.count));
      read_box(*matrix, box, tile.data());
      tile_start = box.start;
    }
    for (Index i = term.i * order + term.j; i < length_of(tile); i += order * order) {
      *out++ = tile[i].re;
    }
  };
  return draw_mix(subject, recipe, matrix->shape(), read_term);
}

Figure draw_planes(const Subject& subject, const Composite& recipe) {
  const SourcePtr first = subject.open(recipe.primaries[0].terms[0].dataset, 2);
  std::map<std::string, SourcePtr> planes;
  for (const Composite::Primary& primary : recipe.primaries) {
    for (const Term& term : primary.terms) {
      planes[term.dataset] = subject.open_like(term.dataset, *first);
    }
  }
  std::vector<Complex64> tile;
  const auto read_term = [&](const Term& term, Range rows, Range columns, double* out) {
    tile.resize(rows.size() * columns.size());
    read_box(*planes.at(term.dataset), matrix_box(rows, columns), tile.data());
    for (const Complex64 value : tile) *out++ = value.re;
  };
  return draw_mix(subject, recipe, first->shape(), read_term);
}

}  // namespace

Figure draw_composite(const Subject& subject, const Composite& composite) {
  return composite.matrix_order > 0 ? draw_matrices(subject, composite)
                                    : draw_planes(subject, composite);
}

}  // namespace gpuproc::plot
