#include "ops/polsar/survey/focus.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/complex.hpp"
#include "ops/polsar/survey/estimates.hpp"

namespace gpuproc::polsar {
namespace {

/// Within so few rows, the Doppler centroid of a steered beam hardly moves.
constexpr Extent kBlock{8, 64};
constexpr Index kLeastSamples = 256;
constexpr Index kLeastBlocks = 4;

struct ComplexImage {
  Extent size;
  std::vector<float> parts;

  [[nodiscard]] Complex128 at(Index row, Index column) const {
    const float* value = &parts[2 * (row * size.columns + column)];
    return {value[0], value[1]};
  }
};

SourcePtr complex_channel_of(const Scene& scene) {
  return scene.matrices ? scene.matrices->complex_channel : scene.channels.front().source;
}

/// The squared coherence of a block with the one that lies `apart`; NaN if too little is valid.
double coherence_of(const ComplexImage& image, Tile block, Extent apart) {
  Complex128 cross{0, 0};
  double first = 0;
  double second = 0;
  Index count = 0;
  for (Index row = block.rows.begin; row < block.rows.end; ++row) {
    for (Index column = block.columns.begin; column < block.columns.end; ++column) {
      const Complex128 a = image.at(row, column);
      const Complex128 b = image.at(row + apart.rows, column + apart.columns);
      if (!std::isnormal(power(a) * power(b))) continue;
      cross = cross + a * conj(b);
      first += power(a);
      second += power(b);
      ++count;
    }
  }
  return count >= kLeastSamples ? power(cross) / (first * second) : NAN;
}

/// The blocks' median, which no bright target moves. It is also the intensities' correlation.
double correlation_at(const std::vector<ComplexImage>& images, Extent apart) {
  std::vector<float> coherences;
  for (const ComplexImage& image : images) {
    const Range rows{0, image.size.rows - apart.rows};
    const Range columns{0, image.size.columns - apart.columns};
    for (Index down = 0; down < divide_up(rows.end, kBlock.rows); ++down) {
      for (Index across = 0; across < divide_up(columns.end, kBlock.columns); ++across) {
        const Tile block{piece(rows, kBlock.rows, down), piece(columns, kBlock.columns, across)};
        const double coherence = coherence_of(image, block, apart);
        if (coherence >= 0) coherences.push_back(static_cast<float>(coherence));
      }
    }
  }
  return length_of(coherences) >= kLeastBlocks ? quantile(coherences, 0.5) : NAN;
}

std::optional<Correlation> correlation_along(const std::vector<ComplexImage>& images, Extent unit) {
  constexpr double kNegligible = 0.02;  // Independent samples give a tenth of this.
  Correlation correlation;
  Index reach = 0;
  // A side lobe may follow a null.
  for (Index lag = 1; lag <= reach + 2; ++lag) {
    const double found = correlation_at(images, {unit.rows * lag, unit.columns * lag});
    if (std::isnan(found) || lag > kLongestLag) return std::nullopt;
    correlation.at_lags.push_back(found);
    if (found > kNegligible) reach = lag;
  }
  correlation.at_lags.resize(reach);
  return correlation;
}

}  // namespace

std::optional<Speckle> speckle_of_complex_samples(const Sample& sample) {
  constexpr Index kEnoughPixels = 60'000;
  if (!std::ranges::all_of(sample.dates,
                           [](const Scene* date) { return !!complex_channel_of(*date); })) {
    return std::nullopt;
  }
  const Scene& scene = *sample.dates.front();
  const Index step = std::max<Index>(1, sample.valid_pixels / kEnoughPixels);
  std::vector<ComplexImage> images(divide_up(length_of(sample.tiles), step));
  sample.for_each_tile([&](Index number, Tile tile) {
    if (number % step != 0) return;
    images[number / step] = {tile.size(), read_floats(scene, *complex_channel_of(scene), tile)};
  });
  const std::optional<Correlation> down = correlation_along(images, {1, 0});
  const std::optional<Correlation> across = correlation_along(images, {0, 1});
  if (!down || !across) return std::nullopt;
  return Speckle{
      .looks = 1, .error = 0, .is_free_of_texture = true, .down = *down, .across = *across};
}

}  // namespace gpuproc::polsar
