#include <cmath>

#include "core/error.hpp"
#include "plot/pictures.hpp"
#include "plot/raster.hpp"

namespace gpuproc::plot {
namespace {

/// One real part in a weighted sum: of element (i, j) of a matrix, or of plane i.
struct Term {
  double weight;
  Index i;
  Index j = 0;
};

struct Channel {
  std::string meaning;
  std::vector<Term> terms;
};

struct Recipe {
  std::string title;
  std::array<Channel, 3> channels;  ///< Red, green, blue.
  bool green_is_cross_polar = true;
};

/// Fills `out` with the real parts of a term's values in a tile.
using TermReader = std::function<void(const Term&, Range rows, Range columns, double* out)>;

Recipe pauli_recipe(char letter, Index order) {
  if (order == 2) {
    return {"Dual-polarisation composite",
            {{{"C11", {{1, 0, 0}}}, {"C22", {{1, 1, 1}}}, {"C11", {{1, 0, 0}}}}}};
  }
  Recipe recipe{"Pauli composite",
                {{{"T22, double bounce", {{1, 1, 1}}},
                  {"T33, volume", {{1, 2, 2}}},
                  {"T11, surface", {{1, 0, 0}}}}}};
  if (letter == 'T') return recipe;
  const Index vv = order - 1;
  recipe.channels[0].terms = {{0.5, 0, 0}, {0.5, vv, vv}, {-1, 0, vv}};
  recipe.channels[1].terms = {{1, 1, 1}};
  recipe.channels[2].terms = {{0.5, 0, 0}, {0.5, vv, vv}, {1, 0, vv}};
  if (order == 4) recipe.channels[1].terms = {{0.5, 1, 1}, {0.5, 2, 2}, {1, 1, 2}};
  return recipe;
}

Layers mix(const Recipe& recipe, Extent size, const TermReader& read_term) {
  const auto read = [&, part = std::vector<double>()](Index /*layer*/, Range rows, Range columns,
                                                      double* out) mutable {
    part.resize(rows.size() * columns.size());
    std::fill_n(out, 3 * part.size(), 0);
    for (Index channel = 0; channel < 3; ++channel) {
      for (const Term& term : recipe.channels[channel].terms) {
        read_term(term, rows, columns, part.data());
        for (Index i = 0; i < length_of(part); ++i) out[3 * i + channel] += term.weight * part[i];
      }
    }
  };
  return {.size = size, .channels = 3, .read = read};
}

/// Even in a forest the cross-polar power is the weakest, and would leave it grey. So green is
/// raised towards the other channels' level, by whole decibels and never by many; returns how many.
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

/// The channels share one scale, so that a pixel's hue tells which mechanism is the stronger.
Figure draw_composite(const Subject& subject, const Recipe& recipe, const Shape& shape,
                      const TermReader& read_term) {
  constexpr double kWidestDecibels = 20;
  constexpr std::array<Colour, 3> kPrimaries{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  const Extent size{shape[0], shape[1]};
  const Frame frame = subject.image_frame(recipe.title, "", size);
  Raster raster =
      shrink(mix(recipe, size, read_term), frame.pixels, Keep::largest, frame.y, frame.x);
  const int lift = recipe.green_is_cross_polar ? lift_green(raster) : 0;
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
    const auto level = [&](Index channel) {
      return std::clamp(bar.fraction_of_value(raster.at(row, column, channel)), 0.0, 1.0);
    };
    const Colour colour{level(0), level(1), level(2)};
    return std::isnan(colour.red + colour.green + colour.blue) ? std::nullopt
                                                               : std::optional(colour);
  });
  std::vector<ColourMap> ramps;
  for (Index channel = 0; channel < 3; ++channel) {
    ramps.push_back(ColourMap::ramp(kPrimaries[channel]));
    figure.key(kPrimaries[channel],
               recipe.channels[channel].meaning +
                   (channel == 1 && lift > 0 ? fmt::format(" (+{} dB)", lift) : ""));
  }
  figure.colour_bar(ramps, bar);
  if (raster.has_nan()) figure.caption("Hatched: no data (NaN)");
  return figure;
}

Figure draw_full_matrix(const Subject& subject, char letter) {
  const SourcePtr matrix = subject.open({letter}, 4);
  const Index order = matrix->shape()[3];
  if (matrix->shape()[2] != order || order < (letter == 'T' ? 3 : 2) || order > 4) {
    throw InputError("{} has the shape {}, which is not that of C2, C3, T3 or C4", matrix->name(),
                     to_string(matrix->shape()));
  }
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
  return draw_composite(subject, pauli_recipe(letter, order), matrix->shape(), read_term);
}

/// `name_of` gives the plane that holds a term.
Figure draw_planes(const Subject& subject, const Recipe& recipe,
                   const std::function<std::string(const Term&)>& name_of) {
  const SourcePtr first = subject.open(name_of(recipe.channels[0].terms[0]), 2);
  std::map<std::string, SourcePtr> planes;
  for (const Channel& channel : recipe.channels) {
    for (const Term& term : channel.terms) {
      planes[name_of(term)] = subject.open_like(name_of(term), *first);
    }
  }
  std::vector<Complex64> tile;
  const auto read_term = [&](const Term& term, Range rows, Range columns, double* out) {
    tile.resize(rows.size() * columns.size());
    read_box(*planes.at(name_of(term)), matrix_box(rows, columns), tile.data());
    for (const Complex64 value : tile) *out++ = value.re;
  };
  return draw_composite(subject, recipe, first->shape(), read_term);
}

bool is_full_matrix(const Entry& entry) {
  return (entry.path == "/C" || entry.path == "/T") && entry.shape.size() == 4;
}

}  // namespace

bool holds_matrix(const Subject& subject) {
  const std::vector<Entry>& entries = subject.entries();
  return subject.has("C22") || subject.has("T22") ||
         std::any_of(entries.begin(), entries.end(), is_full_matrix);
}

Figure draw_matrix(const Subject& subject) {
  const char letter = subject.has("T") || subject.has("T22") ? 'T' : 'C';
  if (subject.has({letter})) return draw_full_matrix(subject, letter);
  const Index order = letter == 'T' ? 3 : 2 + subject.has("C33") + subject.has("C44");
  return draw_planes(subject, pauli_recipe(letter, order), [&](const Term& term) {
    const std::string name = fmt::format("{}{}{}", letter, term.i + 1, term.j + 1);
    return subject.has(name + "_real") ? name + "_real" : name;
  });
}

Figure draw_powers(const Subject& subject, const std::string& product) {
  const std::map<std::string, std::string> titles{{"pauli", "Pauli composite"},
                                                  {"freeman", "Freeman–Durden decomposition"},
                                                  {"yamaguchi", "Yamaguchi decomposition"}};
  const Recipe recipe{titles.at(product),
                      {{{"Double bounce", {{1, 0}}}, {"Volume", {{1, 1}}}, {"Surface", {{1, 2}}}}},
                      product == "pauli"};
  return draw_planes(subject, recipe, [&](const Term& term) {
    return product + std::array{"_double", "_volume", "_surface"}.at(term.i);
  });
}

}  // namespace gpuproc::plot
