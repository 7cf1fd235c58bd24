#include "plot/raster.hpp"

#include <cmath>
#include <map>
#include <mutex>
#include <numbers>
#include <ranges>
#include <span>
#include <utility>

#include "core/vectorise.hpp"

namespace gpuproc::plot {
namespace {

constexpr Index kTileElements = 8 * kKiB;

/// The cell of each of the elements `range`, of `count` in all.
std::vector<Index> cells_of(Range range, Index count, Index cells, const Ruler& ruler) {
  const double scale = static_cast<double>(cells) / static_cast<double>(count);
  std::vector<Index> found(range.size());
  for (Index i = 0; i < range.size(); ++i) {
    const double middle = static_cast<double>(ruler.place(range.begin + i)) + 0.5;
    found[i] = std::min(cells - 1, static_cast<Index>(middle * scale));
  }
  return found;
}

/// `kept` is NaN until it gets its first number. The order of the values makes no difference.
template <Keep kKeep>
double extreme(double kept, double value) {
  if (std::isnan(kept)) return value;
  // Each comparison is false for a NaN, and needs no branch.
  if (kKeep == Keep::largest) return value > kept ? value : kept;
  if (kKeep == Keep::smallest) return value < kept ? value : kept;
  return std::abs(value) > std::abs(kept) || (kept == -value && value > 0) ? value : kept;
}

/// Keeps the extreme in each column, which vectorises where the cells of a row do not.
GPUPROC_VECTORISED void merge_rows(Keep keep, std::span<const double> row,
                                   double* __restrict kept) {
  const Index count = length_of(row);
  if (keep == Keep::largest) {
    for (Index i = 0; i < count; ++i) kept[i] = extreme<Keep::largest>(kept[i], row[i]);
  } else if (keep == Keep::smallest) {
    for (Index i = 0; i < count; ++i) kept[i] = extreme<Keep::smallest>(kept[i], row[i]);
  } else {
    for (Index i = 0; i < count; ++i) kept[i] = extreme<Keep::farthest_from_zero>(kept[i], row[i]);
  }
}

/// Some columns of the latest rows, which all lie in one row of cells.
struct Strip {
  std::vector<Index> cells;
  Index row = -1;
  std::vector<double> merged;
};

/// Folds one row of a tile into the `kept` row of a raster. Only a mean has `counts`.
template <Keep kKeep>
void fold(const double* value, std::span<const Index> cells, Index components, double* kept,
          double* counts) {
  for (Index part = 0; part < components; ++part) {
    for (Index j = 0; j < length_of(cells);) {
      const Index cell = cells[j];
      const Index i = cell * components + part;
      double own = kept[i];
      for (; j < length_of(cells) && cells[j] == cell; ++j) {
        const double next = value[j * components + part];
        if (kKeep != Keep::mean) {
          own = extreme<kKeep>(own, next);
        } else if (!std::isnan(next)) {
          own = ++counts[i] == 1 ? next : own + (next - own) / counts[i];
        }
      }
      kept[i] = own;
    }
  }
}

auto folding_for(Keep keep) {
  if (keep == Keep::largest) return fold<Keep::largest>;
  if (keep == Keep::smallest) return fold<Keep::smallest>;
  return keep == Keep::mean ? fold<Keep::mean> : fold<Keep::farthest_from_zero>;
}

}  // namespace

Tiles::Tiles(Extent size)
    : size_(size),
      rows_(std::max<Index>(1, kTileElements / size.columns)),
      across_(divide_up(size.columns, kTileElements)) {}

Tiles::Tile Tiles::operator[](Index i) const {
  return {piece({0, size_.rows}, rows_, i / across_),
          piece({0, size_.columns}, kTileElements, i % across_)};
}

void for_each_tile(Extent size, const std::function<void(Range, Range)>& visit) {
  const Tiles tiles(size);
  for (Index i = 0; i < tiles.count(); ++i) visit(tiles[i].rows, tiles[i].columns);
}

bool Raster::has_nan() const {
  return std::any_of(values.begin(), values.end(), [](double x) { return std::isnan(x); });
}

double Raster::quantile(double fraction) const {
  constexpr Index kEnough = 128 * kKiB;
  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (fraction == 0 || fraction == 1) {
    auto finite = values | std::views::filter(is_finite);
    if (finite.empty()) return 0;
    return fraction == 0 ? std::ranges::min(finite) : std::ranges::max(finite);
  }
  std::vector<double> sample;
  // Where most cells are empty, a sample of the others needs a shorter stride.
  for (Index whole = length_of(values) / kEnough;; whole /= 4) {
    // A stride that is not whole keeps to no one component or column.
    const double stride = whole > 1 ? static_cast<double>(whole) + 0.618034 : 1;
    sample.clear();
    for (Index i = 0; stride * static_cast<double>(i) < static_cast<double>(values.size()); ++i) {
      const double value = values[static_cast<Index>(stride * static_cast<double>(i))];
      if (is_finite(value)) sample.push_back(value);
    }
    if (whole <= 1 || length_of(sample) > kEnough / 2) break;
  }
  if (sample.empty()) return 0;
  const auto nth = sample.begin() + std::lround(fraction * static_cast<double>(sample.size() - 1));
  std::nth_element(sample.begin(), nth, sample.end());
  return *nth;
}

void Raster::to_decibels(ThreadPool& pool) {
  constexpr double kPerNeper = 10 / std::numbers::ln10;
  pool.for_each_piece(length_of(values), kTileElements, [this](Range some) {
    for (double& value : std::span(values).subspan(some.begin, some.size()))
      value = value <= 0 ? -HUGE_VAL : kPerNeper * std::log(value);
  });
}

Raster shrink(const Layers& layers, Extent most, Keep keep, const Ruler& rows, const Ruler& columns,
              ThreadPool& pool) {
  constexpr Index kTilesAtOnce = 64;
  constexpr std::size_t kMostStrips = 4;  // Each thread then holds at most 1 MiB of them.
  // Nearly all cells take equally many elements, or the peaks of noise would show as stripes.
  const Extent size{layers.size.rows / divide_up(layers.size.rows, most.rows),
                    layers.size.columns / divide_up(layers.size.columns, most.columns)};
  const Index components = layers.components;
  const Index width = size.columns * components;
  Raster raster{size, components, std::vector<double>(size.rows * width, NAN)};
  std::vector<double> counts(keep == Keep::mean ? raster.values.size() : 0);
  std::vector<std::mutex> row_mutexes(size.rows);
  const Tiles tiles(layers.size);
  const Range all{layers.layers.begin * tiles.count(), layers.layers.end * tiles.count()};
  const auto add_strip = [&](const Strip& strip) {
    if (strip.row < 0) return;
    const std::scoped_lock lock(row_mutexes[strip.row]);
    folding_for(keep)(strip.merged.data(), strip.cells, components,
                      &raster.values[strip.row * width],
                      counts.empty() ? nullptr : &counts[strip.row * width]);
  };
  const auto add_strips = [&](std::map<Index, Strip>& strips) {
    for (const auto& [column, strip] : std::exchange(strips, {})) add_strip(strip);
  };
  const auto add_tiles = [&](Index task, int /*worker*/) {
    std::vector<double> values;
    std::map<Index, Strip> strips;  // By a tile's first column.
    const Range some = piece(all, kTilesAtOnce, task);
    for (Index i = some.begin; i < some.end; ++i) {
      const auto [down, across] = tiles[i % tiles.count()];
      values.resize(down.size() * across.size() * components);
      layers.read(i / tiles.count(), down, across, values.data());
      if (strips.size() == kMostStrips && !strips.contains(across.begin)) add_strips(strips);
      Strip& strip = strips[across.begin];
      if (strip.cells.empty())
        strip.cells = cells_of(across, layers.size.columns, size.columns, columns);
      std::span<const double> rest = values;
      for (const Index row : cells_of(down, layers.size.rows, size.rows, rows)) {
        const std::span<const double> own = rest.first(across.size() * components);
        rest = rest.subspan(own.size());
        if (row == strip.row && keep != Keep::mean) {
          merge_rows(keep, own, strip.merged.data());
          continue;
        }
        add_strip(strip);
        strip.row = row;
        strip.merged.assign(own.begin(), own.end());
      }
    }
    add_strips(strips);
  };
  // One thread takes a mean, so that it is rounded in the same way each time.
  pool.for_each_on_workers(divide_up(all.size(), kTilesAtOnce),
                           keep == Keep::mean ? 1 : pool.threads(), add_tiles);
  return raster;
}

Raster sample(const Layers& layers, Index layer, Extent most) {
  const Extent size = layers.size;
  Raster raster{.size = {std::min(size.rows, most.rows), std::min(size.columns, most.columns)}};
  const auto middle = [](Index cell, Index cells, Index pixels) {
    return (2 * cell + 1) * pixels / (2 * cells);
  };
  std::vector<double> line(size.columns);
  for (Index y = 0; y < raster.size.rows; ++y) {
    const Index row = middle(y, raster.size.rows, size.rows);
    layers.read(layer, {row, row + 1}, {0, size.columns}, line.data());
    for (Index x = 0; x < raster.size.columns; ++x) {
      raster.values.push_back(line[middle(x, raster.size.columns, size.columns)]);
    }
  }
  return raster;
}

Layers column_as_row(const Layers& layers) {
  Layers turned = layers;
  turned.size = {1, layers.size.rows};
  turned.read = [read = layers.read](Index layer, Range /*row*/, Range columns, double* out) {
    read(layer, columns, {0, 1}, out);
  };
  return turned;
}

Layers layers_of(const SourcePtr& source, bool squared) {
  Shape shape = source->shape();
  while (shape.size() < 2) shape.insert(shape.begin(), 1);
  const Extent size{shape[shape.size() - 2], shape.back()};
  const auto read = [source, size, squared](Index layer, Range rows, Range columns, double* out) {
    // A tile is whole rows or a part of one, and so is contiguous.
    const Index first = (layer * size.rows + rows.begin) * size.columns + columns.begin;
    const Range flat{first, first + rows.size() * columns.size()};
    if (!source->encoding().is_complex()) return read_flat(*source, flat, out);
    std::vector<Complex128> complex(flat.size());
    read_flat(*source, flat, complex.data());
    for (const Complex128 z : complex) *out++ = squared ? power(z) : std::hypot(z.re, z.im);
  };
  return {.size = size,
          .layers = {0, element_count(shape) / capped_product(size.rows, size.columns)},
          .read = read};
}

}  // namespace gpuproc::plot
