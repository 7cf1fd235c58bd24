#include "plot/raster.hpp"

#include <cmath>
#include <mutex>
#include <numbers>
#include <ranges>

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
double extreme(Keep keep, double kept, double value) {
  if (keep == Keep::largest) return kept > value ? kept : value;
  if (keep == Keep::smallest) return kept < value ? kept : value;
  return std::abs(kept) > std::abs(value) || (kept == -value && kept > 0) ? kept : value;
}

/// Folds one row of a tile into the `kept` row of a raster. Only a mean has `counts`.
void fold(Keep keep, const double* value, const std::vector<Index>& cells, Index components,
          double* kept, double* counts) {
  for (const Index cell : cells) {
    for (Index i = cell * components; i < (cell + 1) * components; ++i, ++value) {
      if (std::isnan(*value)) continue;
      if (keep != Keep::mean) {
        kept[i] = extreme(keep, kept[i], *value);
      } else {
        kept[i] = ++counts[i] == 1 ? *value : kept[i] + (*value - kept[i]) / counts[i];
      }
    }
  }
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
  const Index count = std::ranges::count_if(values, is_finite);
  if (count == 0) return 0;
  // A stride that is not whole keeps to no one component or column.
  const Index whole = count / kEnough;
  const double stride = count > 2 * kEnough ? static_cast<double>(whole) + 0.618034 : 1;
  std::vector<double> sample;
  double until_next = 1;
  for (const double value : values) {
    if (!is_finite(value) || --until_next > 0) continue;
    sample.push_back(value);
    until_next += stride;
  }
  const auto nth = sample.begin() + std::lround(fraction * static_cast<double>(sample.size() - 1));
  std::nth_element(sample.begin(), nth, sample.end());
  return *nth;
}

void Raster::to_decibels() {
  constexpr double kPerNeper = 10 / std::numbers::ln10;
  for (double& value : values) value = value <= 0 ? -HUGE_VAL : kPerNeper * std::log(value);
}

Raster shrink(const Layers& layers, Extent most, Keep keep, const Ruler& rows, const Ruler& columns,
              ThreadPool& pool) {
  constexpr Index kTilesAtOnce = 8;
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
  const auto add_tiles = [&](Index task, int /*worker*/) {
    std::vector<double> values;
    const Range some = piece(all, kTilesAtOnce, task);
    for (Index i = some.begin; i < some.end; ++i) {
      const auto [down, across] = tiles[i % tiles.count()];
      values.resize(down.size() * across.size() * components);
      layers.read(i / tiles.count(), down, across, values.data());
      const std::vector<Index> cells = cells_of(across, layers.size.columns, size.columns, columns);
      const double* value = values.data();
      for (const Index row : cells_of(down, layers.size.rows, size.rows, rows)) {
        const std::scoped_lock lock(row_mutexes[row]);
        fold(keep, value, cells, components, &raster.values[row * width],
             counts.empty() ? nullptr : &counts[row * width]);
        value += across.size() * components;
      }
    }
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
