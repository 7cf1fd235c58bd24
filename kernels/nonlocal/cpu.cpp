#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/nonlocal/similarity.hpp"

namespace gpuproc::polsar {
namespace {

/// A tile's comparisons fill whole vectors; it yields fewer columns, by the patch's margins.
constexpr int kLanes = 64;
constexpr int kTileRows = 12;

/// The padded copy has a plane for each element, and then one for the gauge.
struct Tile {
  const float* first;  ///< The corner of the first pixel's patch.
  Index row_pitch;
  Index plane_pitch;
  int rows;
  int patch;
  float scale;
};

struct alignas(64) Sums {
  float terms[kTileRows + kLargestPatch][kLanes];
  float counted[kTileRows + kLargestPatch][kLanes];
  float weights[kTileRows][kLanes];
  float best[kTileRows][kLanes];
  float total[kTileRows][9][kLanes];
};

template <class Elements>
GPUPROC_VECTORISED void compare(const Tile& tile, Index shift, Sums& __restrict sums) {
  constexpr int kElements = Elements::kElements;
  const Index pitch = tile.plane_pitch;
  for (int row = 0; row < tile.rows + tile.patch - 1; ++row) {
    const float* own = tile.first + row * tile.row_pitch;
    const float* other = own + shift;
    for (int l = 0; l < kLanes; ++l) {
      const float gauge = own[kElements * pitch + l];
      const float other_gauge = other[kElements * pitch + l];
      Elements a;
      Elements b;
      GPUPROC_UNROLLED
      for (int e = 0; e < kElements; ++e) {
        a.element[e] = own[e * pitch + l] * (gauge * gauge);
        b.element[e] = other[e * pitch + l];
      }
      const float term = dissimilarity(a, gauge * gauge, b, other_gauge / gauge);
      const bool comparable = smaller(gauge, other_gauge) > 0;
      sums.terms[row][l] = comparable ? term : 0;
      sums.counted[row][l] = comparable ? 1 : 0;
    }
  }
}

/// Sums over the patch of each pixel in a `row`.
GPUPROC_HOST_DEVICE void sum_patches(const float (*values)[kLanes], int patch,
                                     float* __restrict out) {
  alignas(64) float down[kLanes + 16]{};
  for (int r = 0; r < patch; ++r) {
    for (int l = 0; l < kLanes; ++l) down[l] += values[r][l];
  }
  for (int l = 0; l < kLanes; ++l) out[l] = down[l];
  for (int c = 1; c < patch; ++c) {
    for (int l = 0; l < kLanes; ++l) out[l] += down[l + c];
  }
}

GPUPROC_VECTORISED void add_neighbours(const Tile& tile, int elements, Index shift,
                                       Sums& __restrict sums) {
  const int reach = tile.patch / 2;
  for (int row = 0; row < tile.rows; ++row) {
    alignas(64) float weight[kLanes];
    alignas(64) float count[kLanes];
    sum_patches(sums.terms + row, tile.patch, weight);
    sum_patches(sums.counted + row, tile.patch, count);
    const float* other = tile.first + (row + reach) * tile.row_pitch + reach + shift;
    const float* comparable = sums.counted[row + reach] + reach;
    for (int l = 0; l < kLanes; ++l) {
      weight[l] = comparable[l] * weight_of(weight[l], count[l], tile.scale);
      sums.weights[row][l] += weight[l];
      sums.best[row][l] = larger(sums.best[row][l], weight[l]);
    }
    for (int e = 0; e < elements; ++e) {
      for (int l = 0; l < kLanes; ++l)
        sums.total[row][e][l] += weight[l] * other[e * tile.plane_pitch + l];
    }
  }
}

template <class Elements>
void pad(const NonLocalKernel& kernel, Index y) {
  const Index width = kernel.padded_size().columns;
  const Index pitch = kernel.padded_pitch();
  float* out = kernel.padded + y * width;
  for (Index x = 0; x < width; ++x) {
    const Pixel<Elements> pixel = padded_pixel<Elements>(kernel, y, x);
    for (int e = 0; e < Elements::kElements; ++e) out[e * pitch + x] = pixel.m.element[e];
    out[Elements::kElements * pitch + x] = pixel.gauge;
  }
}

using Compare = void (*)(const Tile&, Index, Sums&);

/// `rows` count from the kernel's first.
void filter_tile(const NonLocalKernel& kernel, Compare compare_all, Range rows, Range columns) {
  const int elements = elements_of(kernel.kind);
  const int search = kernel.search_reach;
  const int patch = 2 * kernel.patch_reach + 1;
  const Index width = kernel.padded_size().columns;
  const Tile tile{kernel.padded + (rows.begin + search) * width + columns.begin + search,
                  width,
                  kernel.padded_pitch(),
                  static_cast<int>(rows.size()),
                  patch,
                  static_cast<float>(patch * patch) / kernel.limit};
  const auto centres = [&](int e, Index row) {
    return tile.first + e * tile.plane_pitch + (row + kernel.patch_reach) * width +
           kernel.patch_reach;
  };
  bool any_comparable = false;
  for (Index row = 0; row < rows.size(); ++row) {
    any_comparable |= std::any_of(centres(elements, row), centres(elements, row) + columns.size(),
                                  [](float gauge) { return gauge > 0; });
  }
  Sums sums{};
  for (int down = -search; any_comparable && down <= search; ++down) {
    for (int right = -search; right <= search; ++right) {
      if (down == 0 && right == 0) continue;
      compare_all(tile, down * width + right, sums);
      add_neighbours(tile, elements, down * width + right, sums);
    }
  }
  for (Index row = 0; row < rows.size(); ++row) {
    for (Index l = 0; l < columns.size(); ++l) {
      float span = 0;
      for (int i = 0; i < order_of(kernel.kind); ++i)
        span += centres(diagonal_element(kernel.kind, i), row)[l];
      for (int e = 0; e < elements; ++e) {
        const float mean = weighted_mean(centres(e, row)[l], sums.total[row][e][l],
                                         sums.weights[row][l], sums.best[row][l]);
        kernel.filtered.at(e, kernel.rows.begin + rows.begin + row)[columns.begin + l] =
            span > 0 ? mean : kNaN;
      }
    }
  }
}

}  // namespace

void run_on_cpu(const NonLocalKernel& kernel, ThreadPool& pool) {
  Compare compare_all = nullptr;
  with_matrix_type(kernel.kind, [&]<class Elements>(Elements /*type*/) {
    pool.for_each(kernel.rows.size() + Index{2} * kernel.margin(),
                  [&](Index y) { pad<Elements>(kernel, y); });
    compare_all = [](const Tile& tile, Index shift, Sums& sums) {
      compare<Elements>(tile, shift, sums);
    };
  });
  const Index width = kLanes - 2 * kernel.patch_reach;
  const Index across = divide_up(kernel.image.columns, width);
  pool.for_each(divide_up(kernel.rows.size(), kTileRows) * across, [&](Index tile) {
    filter_tile(kernel, compare_all, piece({0, kernel.rows.size()}, kTileRows, tile / across),
                piece({0, kernel.image.columns}, width, tile % across));
  });
}

}  // namespace gpuproc::polsar
