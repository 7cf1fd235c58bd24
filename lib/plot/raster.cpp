#include "plot/raster.hpp"

#include <cmath>

namespace gpuproc::plot {
namespace {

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

void fold(Keep keep, double value, double& kept, Index& count) {
  if (std::isnan(value)) return;
  if (count++ == 0 || (keep == Keep::farthest_from_zero && std::abs(value) > std::abs(kept))) {
    kept = value;
  } else if (keep == Keep::largest) {
    kept = std::max(kept, value);
  } else if (keep == Keep::smallest) {
    kept = std::min(kept, value);
  } else if (keep == Keep::mean) {
    kept += (value - kept) / static_cast<double>(count);
  }
}

}  // namespace

void for_each_tile(Extent size, const std::function<void(Range, Range)>& visit) {
  constexpr Index kElements = 256 * kKiB;
  const Index rows = std::max<Index>(1, kElements / size.columns);
  for (Index down = 0; down < divide_up(size.rows, rows); ++down) {
    for (Index across = 0; across < divide_up(size.columns, kElements); ++across) {
      visit(piece({0, size.rows}, rows, down), piece({0, size.columns}, kElements, across));
    }
  }
}

bool Raster::has_nan() const {
  return std::any_of(values.begin(), values.end(), [](double x) { return std::isnan(x); });
}

double Raster::quantile(double fraction) const {
  std::vector<double> finite = values;
  std::erase_if(finite, [](double x) { return !std::isfinite(x); });
  if (finite.empty()) return 0;
  const auto nth = finite.begin() + std::lround(fraction * static_cast<double>(finite.size() - 1));
  std::nth_element(finite.begin(), nth, finite.end());
  return *nth;
}

void Raster::to_decibels() {
  for (double& value : values) value = value <= 0 ? -HUGE_VAL : 10 * std::log10(value);
}

Raster shrink(const Layers& layers, Extent most, Keep keep, const Ruler& rows,
              const Ruler& columns) {
  // Nearly all cells take equally many elements, or the peaks of noise would show as stripes.
  const Extent size{layers.size.rows / divide_up(layers.size.rows, most.rows),
                    layers.size.columns / divide_up(layers.size.columns, most.columns)};
  const Index components = layers.components;
  Raster raster{size, components, std::vector<double>(size.rows * size.columns * components, NAN)};
  std::vector<Index> counts(raster.values.size());
  std::vector<double> tile;
  for (Index layer = layers.layers.begin; layer < layers.layers.end; ++layer) {
    for_each_tile(layers.size, [&](Range down, Range across) {
      tile.resize(down.size() * across.size() * components);
      layers.read(layer, down, across, tile.data());
      const std::vector<Index> in_row =
          cells_of(across, layers.size.columns, size.columns, columns);
      const double* value = tile.data();
      for (const Index row : cells_of(down, layers.size.rows, size.rows, rows)) {
        for (const Index column : in_row) {
          const Index cell = (row * size.columns + column) * components;
          for (Index i = cell; i < cell + components; ++i) {
            fold(keep, *value++, raster.values[i], counts[i]);
          }
        }
      }
    });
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
  const auto read = [source, size, squared, complex = std::vector<Complex128>()](
                        Index layer, Range rows, Range columns, double* out) mutable {
    // A tile is whole rows or a part of one, and so is contiguous.
    const Index first = (layer * size.rows + rows.begin) * size.columns + columns.begin;
    const Range flat{first, first + rows.size() * columns.size()};
    if (!source->encoding().is_complex()) return read_flat(*source, flat, out);
    complex.resize(flat.size());
    read_flat(*source, flat, complex.data());
    for (const Complex128 z : complex) *out++ = squared ? power(z) : std::hypot(z.re, z.im);
  };
  return {.size = size,
          .layers = {0, element_count(shape) / capped_product(size.rows, size.columns)},
          .read = read};
}

}  // namespace gpuproc::plot
