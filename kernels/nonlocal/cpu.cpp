#include <array>

#include "core/thread_pool.hpp"
#include "core/vectorise.hpp"
#include "kernels/nonlocal/similarity.hpp"

namespace gpuproc::polsar {
namespace {

/// A tile's comparisons fill whole vectors; it yields fewer columns, by the patch's margins.
constexpr int kLanes = 64;
constexpr int kTileRows = 12;
/// Neighbours in one row are taken this many at a time, while that row is in the nearest cache.
constexpr int kAbreast = 7;
constexpr int kPairs = kAbreast * kLanes;

/// The padded copy has a plane for each element, and then one for the gauge.
struct Tile {
  const float* first;  ///< The corner of the first pixel's patch.
  Index row_pitch;
  Index plane_pitch;
  int rows;
  int patch;
  float scale;
};

/// Some neighbours side by side, the first of them `shift` from its pixel.
struct Neighbours {
  Index shift;
  int count;
};

/// For each neighbour and lane, in as many of the latest rows as a patch has. The last
/// patches reach into the spare room.
using Ring = float[kLargestPatch][kPairs + 16];

struct alignas(64) Sums {
  Ring terms;
  Ring counted;
  float weights[kTileRows][kLanes];
  float best[kTileRows][kLanes];
  float total[kTileRows][9][kLanes];
};

template <class Elements>
GPUPROC_VECTORISED void compare(const Tile& tile, int row, Neighbours some, float* __restrict terms,
                                float* __restrict counted) {
  constexpr int kElements = Elements::kElements;
  const Index pitch = tile.plane_pitch;
  const float* own = tile.first + row * tile.row_pitch;
  const float* gauge = own + kElements * pitch;
  alignas(64) float unit[kElements][kLanes];
  alignas(64) float over_gauge[kLanes];
  for (int l = 0; l < kLanes; ++l) {
    GPUPROC_UNROLLED
    for (int e = 0; e < kElements; ++e) unit[e][l] = own[e * pitch + l] * (gauge[l] * gauge[l]);
    over_gauge[l] = 1 / gauge[l];
  }
  for (int n = 0; n < some.count; ++n) {
    const float* other = own + some.shift + n;
    for (int l = 0; l < kLanes; ++l) {
      const float other_gauge = other[kElements * pitch + l];
      Elements a;
      Elements b;
      GPUPROC_UNROLLED
      for (int e = 0; e < kElements; ++e) {
        a.element[e] = unit[e][l];
        b.element[e] = other[e * pitch + l];
      }
      terms[n * kLanes + l] =
          likelihood_root(a, gauge[l] * gauge[l], b, other_gauge * over_gauge[l]);
      counted[n * kLanes + l] = smaller(gauge[l], other_gauge) > 0 ? 1 : 0;
    }
  }
  // In a loop of their own, many logarithms overlap.
  for (int i = 0; i < some.count * kLanes; ++i)
    terms[i] = counted[i] > 0 ? dissimilarity(terms[i]) : 0;
}

/// Sums over the patch of each pixel whose patch starts in `row`.
template <int kPatch>
GPUPROC_HOST_DEVICE void sum_patches(const Ring& values, int row, float* __restrict out) {
  alignas(64) float down[kPairs + 16];
  for (int i = 0; i < kPairs + 16; ++i) {
    float sum = values[row % kPatch][i];
    GPUPROC_UNROLLED
    for (int r = 1; r < kPatch; ++r) sum += values[(row + r) % kPatch][i];
    down[i] = sum;
  }
  for (int i = 0; i < kPairs; ++i) {
    float sum = down[i];
    GPUPROC_UNROLLED
    for (int c = 1; c < kPatch; ++c) sum += down[i + c];
    out[i] = sum;
  }
}

template <int kPatch>
GPUPROC_VECTORISED void add_neighbours(const Tile& tile, int elements, int row, Neighbours some,
                                       Sums& __restrict sums) {
  constexpr int kReach = kPatch / 2;
  alignas(64) float weight[kPairs];
  alignas(64) float count[kPairs];
  sum_patches<kPatch>(sums.terms, row, weight);
  sum_patches<kPatch>(sums.counted, row, count);
  const float* comparable = sums.counted[(row + kReach) % kPatch] + kReach;
  for (int i = 0; i < kPairs; ++i) {
    const float found = comparable[i] * weight_of(weight[i], count[i], tile.scale);
    weight[i] = i < some.count * kLanes ? found : 0;
  }
  if (some.shift <= 0 && some.shift + some.count > 0)
    std::fill_n(weight - some.shift * kLanes, kLanes, 0.0F);  // A pixel is not its own neighbour.
  for (int l = 0; l < kLanes; ++l) {
    GPUPROC_UNROLLED
    for (int n = 0; n < kAbreast; ++n) {
      sums.weights[row][l] += weight[n * kLanes + l];
      sums.best[row][l] = larger(sums.best[row][l], weight[n * kLanes + l]);
    }
  }
  for (int e = 0; e < elements; ++e) {
    const float* other =
        tile.first + e * tile.plane_pitch + (row + kReach) * tile.row_pitch + kReach + some.shift;
    for (int l = 0; l < kLanes; ++l) {
      float total = sums.total[row][e][l];
      GPUPROC_UNROLLED
      for (int n = 0; n < kAbreast; ++n) total += weight[n * kLanes + l] * other[n + l];
      sums.total[row][e][l] = total;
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

using Compare = void (*)(const Tile&, int, Neighbours, float*, float*);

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
  constexpr std::array kAddForReach{add_neighbours<1>, add_neighbours<3>, add_neighbours<5>,
                                    add_neighbours<7>, add_neighbours<kLargestPatch>};
  Sums sums{};
  for (int down = -search; any_comparable && down <= search; ++down) {
    for (int right = -search; right <= search; right += kAbreast) {
      const Neighbours some{down * width + right, std::min(kAbreast, search + 1 - right)};
      for (int row = 0; row < tile.rows + patch - 1; ++row) {
        compare_all(tile, row, some, sums.terms[row % patch], sums.counted[row % patch]);
        if (row >= patch - 1) kAddForReach[patch / 2](tile, elements, row - patch + 1, some, sums);
      }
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
    compare_all = compare<Elements>;
  });
  const Index width = kLanes - 2 * kernel.patch_reach;
  const Index across = divide_up(kernel.image.columns, width);
  pool.for_each(divide_up(kernel.rows.size(), kTileRows) * across, [&](Index tile) {
    filter_tile(kernel, compare_all, piece({0, kernel.rows.size()}, kTileRows, tile / across),
                piece({0, kernel.image.columns}, width, tile % across));
  });
}

}  // namespace gpuproc::polsar
