#include "ops/polsar/survey/contents.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "io/read/read_context.hpp"
#include "ops/polsar/survey/estimates.hpp"

namespace gpuproc::polsar {
namespace {

constexpr Index kFewPixels = 2000;

/// The share of the valid pixels of some tiles for which passes(image, pixel) holds; NaN if there
/// are none.
double share_that(const Scene& scene, Tile area, Index enough,
                  const std::function<MatrixImage(Tile)>& read,
                  const std::function<bool(const MatrixImage&, Index)>& passes) {
  std::atomic<Index> valid = 0;
  std::atomic<Index> passed = 0;
  static_cast<void>(sample_tiles(scene, area, enough, [&](Tile tile) {
    const MatrixImage image = read(tile);
    Index count = 0;
    for (Index pixel = 0; pixel < image.pixels(); ++pixel) {
      count += !std::isnan(image.plane(0)[pixel]) && passes(image, pixel) ? 1 : 0;
    }
    passed += count;
    valid += image.valid_pixels();
    return image.valid_pixels();
  }));
  return valid > 0 ? static_cast<double>(passed) / static_cast<double>(valid) : NAN;
}

/// Whether `array` holds at least `count` pixels that are neither zero nor NaN.
bool holds_values(const Scene& scene, const Source& array, Tile area, Index count) {
  const auto in_tile = [&](Tile tile) {
    const std::vector<float> values = read_floats(scene, array, tile);
    const Index stride = length_of(values) / tile.pixels();
    Index found = 0;
    for (Index i = 0; i < length_of(values); i += stride) {
      found += std::isfinite(values[i]) && values[i] != 0 ? 1 : 0;
    }
    return found;
  };
  return sample_tiles(scene, area, count, in_tile).pixels >= count;
}

Index count_valid(std::span<const Scene> dates, MatrixKind kind, Tile area, bool for_averages,
                  Index enough) {
  const auto in_all_dates = [&](Tile tile) {
    std::vector<float> sums(tile.pixels());
    std::mutex mutex;
    std::atomic<bool> is_empty = false;
    dates.front().context->pool.for_each(length_of(dates), [&](Index date) {
      if (is_empty) return;
      const MatrixImage image = read_matrices(dates[date], kind, tile, for_averages);
      if (image.valid_pixels() == 0) is_empty = true;
      const std::scoped_lock lock(mutex);
      for (Index i = 0; i < image.pixels(); ++i) sums[i] += 0 * image.plane(0)[i];
    });
    return Index{std::ranges::count(sums, 0.0F)};
  };
  return sample_tiles(dates.front(), area, enough, in_all_dates).pixels;
}

/// For a scene that has fewer than `count` valid pixels.
std::string likely_cause(const Scene& scene, MatrixKind kind, Tile area, Index count) {
  Scene unmasked = scene;
  unmasked.mask.reset();
  if (count_valid({&unmasked, 1}, kind, area, false, count) >= count) {
    return "its mask or its valid ranges leave them out; --keep-all-samples ignores those";
  }
  for (const SourcePtr& array : scene.arrays()) {
    if (!holds_values(scene, *array, area, count)) {
      return array->name() +
             " is empty; name the other channels alone, with --planes or --hh and "
             "its like";
    }
  }
  return "its powers are negative, or too large or too small for single precision; check "
         "--input-scale, --gain and --calibrate";
}

}  // namespace

bool is_single_look(const Scene& scene, Tile area) {
  if (!scene.matrices || scene.matrices->complex_channel) return true;
  const MatrixKind kind = scene.matrices->kind;
  if (scene.matrices->looks > 1 || !scene.matrices->filter.empty() || is_diagonal(kind)) {
    return false;
  }
  // Other programs record nothing. In a matrix of rank one, |M12|^2 = M11 * M22.
  const auto has_rank_one = [order = order_of(kind)](const MatrixImage& image, Index pixel) {
    const auto element = [&](int e) -> double { return image.plane(e)[pixel]; };
    return element(1) * element(1) + element(order) * element(order) >=
           0.99 * element(0) * element(order + 1);
  };
  const auto read = [&](Tile tile) { return read_matrices(scene, kind, tile); };
  return share_that(scene, area, kFewPixels, read, has_rank_one) > 0.99;
}

double share_with_stronger_second(const Scene& scene) {
  const auto read = [&](Tile tile) { return read_matrices(scene, scene.matrices->kind, tile); };
  const double share =
      share_that(scene, part_of(scene), 40'000, read, [](const MatrixImage& image, Index pixel) {
        return image.powers(1)[pixel] > image.powers(0)[pixel];
      });
  return std::isnan(share) ? 0 : share;
}

bool has_full_rank(const Scene& scene, MatrixKind kind, Tile area, Extent window) {
  if (scene.context->is_surveyed) return true;
  const auto read = [&](Tile tile) {
    const Extent sides{std::min({window.rows, tile.rows.size(), Index{8}}),
                       std::min({window.columns, tile.columns.size(), Index{8}})};
    return window_means(read_matrices(scene, kind, tile), sides, sides);
  };
  // Rounding leaves a singular matrix a determinant of about 1e-7 of its diagonal's product.
  const auto is_regular = [kind](const MatrixImage& image, Index pixel) {
    const SmallMatrix matrix = SmallMatrix::at(image, pixel);
    return matrix.ln_det() - matrix.ln_diagonal() > std::log(is_diagonal(kind) ? 0.5 : 1e-5);
  };
  return share_that(scene, first_tile(area), 200, read, is_regular) > 0.5 ||
         !(share_that(scene, area, 200, read, is_regular) < 0.1);
}

void require_valid_pixels(std::span<const Scene> dates, MatrixKind kind, Tile area,
                          bool for_averages) {
  if (dates.front().context->is_surveyed) return;
  if (count_valid(dates, kind, first_tile(area), for_averages, kFewPixels) >= kFewPixels) return;
  const Index valid = count_valid(dates, kind, area, for_averages, kFewPixels);
  if (valid >= kFewPixels) return;
  const Index expected = 50 * valid + 256;
  for (const Scene& date : dates) {
    const std::vector<SourcePtr> arrays = date.arrays();
    const auto has_values = [&](const SourcePtr& array) {
      return holds_values(date, *array, area, expected);
    };
    const Index few = expected / 4;
    if (count_valid({&date, 1}, kind, area, for_averages, few) >= few) continue;
    if (std::ranges::any_of(arrays, has_values)) {
      throw InputError("the result would be nearly all NaN, although {} has values: {}",
                       arrays.front()->name(), likely_cause(date, kind, area, few));
    }
    if (dates.size() > 1 && (count_valid(dates.first(1), kind, area, false, expected) >= expected ||
                             count_valid(dates.last(1), kind, area, false, expected) >= expected)) {
      throw InputError("the result would be nearly all NaN, as {} is; leave that date out",
                       arrays.front()->name());
    }
    return;
  }
  if (dates.size() > 1 && count_valid(dates.first(1), kind, area, false, expected) >= expected) {
    throw InputError(
        "the result would be nearly all NaN: hardly a pixel of {} is valid at all other dates too; "
        "give dates that cover the same ground",
        dates.front().arrays().front()->name());
  }
}

std::vector<Scene> dates_on_common_ground(std::span<const Scene> dates, MatrixKind kind, Tile area,
                                          bool for_averages) {
  if (dates.front().context->is_surveyed) return {dates.begin(), dates.end()};
  const Index enough = std::min(kFewPixels, divide_up(area.pixels(), 4));
  const auto valid_in = [&](std::span<const Scene> some) {
    const Index at_first = count_valid(some, kind, first_tile(area), for_averages, enough);
    return at_first >= enough
               ? enough
               : std::min(enough, count_valid(some, kind, area, for_averages, enough));
  };
  if (valid_in(dates) == enough) return {dates.begin(), dates.end()};
  // A date may be empty, but not through a wrong scale or mask.
  for (const Scene& date : dates) require_valid_pixels({&date, 1}, kind, area, for_averages);
  constexpr Index kMostDates = 24;
  for (std::size_t first = 0; first < dates.size(); ++first) {
    std::vector chosen{dates[first]};
    const Index own = valid_in(chosen);
    for (std::size_t i = first + 1; own > 0 && i < dates.size() && length_of(chosen) < kMostDates;
         ++i) {
      chosen.push_back(dates[i]);
      if (2 * valid_in(chosen) < own) chosen.pop_back();
    }
    if (chosen.size() > 1) return chosen;
  }
  require_valid_pixels(dates, kind, area, for_averages);
  return {dates.begin(), dates.end()};
}

}  // namespace gpuproc::polsar
