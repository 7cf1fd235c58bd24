#include "ops/polsar/survey/speckle.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <functional>
#include <iterator>
#include <numbers>
#include <utility>

#include "io/read/read_context.hpp"
#include "ops/polsar/survey/estimates.hpp"
#include "ops/polsar/survey/focus.hpp"
#include "ops/polsar/survey/log_image.hpp"
#include "ops/polsar/survey/steady_speckle.hpp"

namespace gpuproc::polsar {
namespace {

constexpr Index kLeastPairs = 30;
constexpr Index kEnoughPairs = 60'000;

/// The median size of the differences between pixels that are some way apart.
struct Contrast {
  double median = 0;
  Index pairs = 0;

  /// For two gamma variables, this is exactly in proportion to one minus their correlation.
  [[nodiscard]] double spread() const { return std::pow(std::sinh(median / 2), 2); }
};

Contrast contrast_at(const std::vector<LogImage>& images, Extent apart) {
  Index pixels = 0;
  for (const LogImage& image : images) pixels += length_of(image.values);
  const Index step = std::max<Index>(1, pixels / kEnoughPairs);
  std::vector<float> sizes;
  for (const LogImage& image : images) {
    const auto [rows, columns] = image.size;
    const Index offset = apart.rows * columns + apart.columns;
    for (Index row = 0; row + apart.rows < rows; ++row) {
      for (Index i = row * columns + row % step; i + apart.columns < (row + 1) * columns;
           i += step) {
        const float size = std::abs(image.values[i + offset] - image.values[i]);
        if (size >= 0) sizes.push_back(image.weights.empty() ? size : size * image.weights[i]);
      }
    }
  }
  if (length_of(sizes) < kLeastPairs) return {};
  return {quantile(sizes, 0.5), length_of(sizes)};
}

struct AxisSurvey {
  Correlation correlation;
  Contrast independent;  ///< The contrast between the nearest pixels that share no speckle.
};

/// The contrast grows with the lag for two reasons. Shared speckle makes it start from zero and
/// level off, whereas the ground's own structure adds a slow, steady rise to a high start.
AxisSurvey survey_axis(const std::vector<LogImage>& images, Extent unit) {
  std::vector<Contrast> by_lag;
  const auto spread = [&](Index lag) {
    while (length_of(by_lag) < lag) {
      const Index next = length_of(by_lag) + 1;
      by_lag.push_back(contrast_at(images, {unit.rows * next, unit.columns * next}));
    }
    return by_lag[lag - 1].spread();
  };
  const auto shares_speckle = [&](Index lag) {
    const double here = spread(lag);
    const double next = spread(lag + 1);
    const double noise = 9 * next / std::sqrt(std::max<Index>(by_lag[lag].pairs, 1));
    if (next - here <= noise) return false;
    const bool starts_from_zero =
        here * static_cast<double>(lag + 1) < 1.08 * next * static_cast<double>(lag);
    return starts_from_zero || next - here > 1.5 * (spread(lag + 2) - next) + noise / 2;
  };
  Index apart = 1;
  while (apart < kLongestLag && shares_speckle(apart)) ++apart;
  AxisSurvey survey{.independent = by_lag[apart - 1]};
  for (Index lag = 1; lag < apart; ++lag) {
    survey.correlation.at_lags.push_back(1 - spread(lag) / spread(apart));
  }
  return survey;
}

/// Each value of `images` is made of so many logarithms.
Speckle speckle_of(const Sample& sample, const std::vector<LogImage>& images, int logarithms) {
  std::array<AxisSurvey, 2> axes;
  sample.dates.front()->context->pool.for_each(2, [&](Index axis) {
    axes[axis] = survey_axis(images, {1 - axis, axis});
  });
  Speckle speckle{.is_free_of_texture = logarithms == 2,
                  .down = axes[0].correlation,
                  .across = axes[1].correlation};
  const auto [one, other] = std::pair(axes[0].independent, axes[1].independent);
  const auto pairs = static_cast<double>(one.pairs + other.pairs);
  if (pairs == 0) return speckle;
  const double median = (one.median * static_cast<double>(one.pairs) +
                         other.median * static_cast<double>(other.pairs)) /
                        pairs;
  speckle.looks = looks_of_log_ratios(median, 2 * logarithms);
  speckle.error = 3 / std::sqrt(pairs);
  return speckle;
}

bool shows_speckle(const Speckle& speckle) { return speckle.looks && *speckle.looks < kMostLooks; }

/// The images that make(tile) gives for each tile, in order.
void add_images(std::vector<LogImage>& images, const Sample& sample,
                const std::function<std::vector<LogImage>(Index, Tile)>& make) {
  std::vector<std::vector<LogImage>> by_tile(sample.tiles.size());
  sample.for_each_tile([&](Index number, Tile tile) {
    by_tile[number] = make(number, tile);
    if (!sample.variance) return;
    std::vector<float> weights = sample.read_variance(tile).values;
    for (float& weight : weights) weight = 1 / std::sqrt(weight);
    for (LogImage& image : by_tile[number]) image.weights = weights;
  });
  for (std::vector<LogImage>& some : by_tile) std::ranges::move(some, std::back_inserter(images));
}

/// The channel whose speckle is least like the first one's, if that is known or can be measured.
std::optional<int> unlike_channel(const Sample& sample) {
  if (sample.kind == MatrixKind::t3) return 2;
  if (!is_diagonal(sample.kind) || order_of(sample.kind) > 2) return 1;
  return sample.has_co_and_cross() ? std::optional(1) : std::nullopt;
}

/// The correlation between the intensities of the first channel and of `other`.
double correlation_of_channels(const MatrixImage& image, int other) {
  if (is_diagonal(image.kind)) return 0;
  std::complex<double> cross;
  double first = 0;
  double second = 0;
  for (Index i = 0; i < image.pixels(); ++i) {
    // With each pixel at one span, no bright target rules the mean.
    const float span = image.powers(0)[i] + image.powers(other)[i];
    if (!is_valid(span)) continue;
    cross += std::complex<double>(image.plane(other)[i] / span,
                                  image.plane(other * order_of(image.kind))[i] / span);
    first += image.powers(0)[i] / span;
    second += image.powers(other)[i] / span;
  }
  return first * second > 0 ? std::norm(cross) / (first * second) : 1;
}

/// Pairs two dates in the first channel, and in `other` too, if its speckle is independent of the
/// first one's.
DatePair pair_of(const MatrixImage& before, const MatrixImage& after, std::optional<int> other) {
  DatePair pair;
  const auto add = [&](int channel) {
    pair.earlier.push_back(log_ratio(before.size, before.powers(channel), nullptr));
    pair.ratios.push_back(log_ratio(before.size, after.powers(channel), before.powers(channel)));
  };
  add(0);
  if (other && correlation_of_channels(before, *other) < 0.03) add(*other);
  return pair;
}

Speckle speckle_of_dates(const Sample& sample) {
  const Index dates = length_of(sample.dates);
  const int order = order_of(sample.kind);
  // A small scene needs all its channels and several pairs of dates.
  const Index wanted = divide_up(2 * kEnoughPairs, std::max<Index>(sample.valid_pixels, 1));
  // Dates that are close may share speckle, so those of a pair lie as far apart as any two do on
  // average.
  const Index later = (dates + 1) / 3;
  const Index starts = dates - later;
  const Index count = std::min(divide_up(wanted, order), starts);
  std::vector<DatePair> pairs(sample.tiles.size() * count);
  std::vector<LogImage> images;
  add_images(images, sample, [&](Index number, Tile tile) {
    std::vector<LogImage> own;
    for (Index pair = 0; pair < count; ++pair) {
      const Index date = (pair * starts / count + number) % starts;
      const MatrixImage before = sample.read(date, tile);
      const MatrixImage after = sample.read(date + later, tile);
      pairs[number * count + pair] = pair_of(before, after, unlike_channel(sample));
      for (Index i = 0; i < std::min<Index>(wanted, order); ++i) {
        const auto channel = static_cast<int>((number + i) % order);
        own.push_back(log_ratio(tile.size(), after.powers(channel), before.powers(channel)));
      }
    }
    return own;
  });
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    pairs[i].ratios.front().weights = images[i * images.size() / pairs.size()].weights;
  }
  Speckle of_ratios = speckle_of(sample, images, 2);
  if (!shows_speckle(of_ratios)) return of_ratios;
  return steady_speckle(pairs, of_ratios, sample.dates.front()->context->pool);
}

Speckle speckle_of_channels(const Sample& sample, int other) {
  std::vector<LogImage> images;
  std::vector<float> alike(sample.tiles.size());
  add_images(images, sample, [&](Index number, Tile tile) {
    const MatrixImage image = sample.read(0, tile);
    alike[number] = static_cast<float>(correlation_of_channels(image, other));
    return std::vector{log_ratio(tile.size(), image.powers(other), image.powers(0))};
  });
  const double correlation = quantile(alike, 0.5);
  if (correlation > 0.3) return {};
  Speckle speckle = speckle_of(sample, images, 2);
  // What the channels share cancels in their ratio, and would pass for more looks.
  if (shows_speckle(speckle)) *speckle.looks *= 1 - correlation;
  return speckle;
}

}  // namespace

double Correlation::covariance(Index width, Index shift) const {
  double sum = 0;
  for (Index lag = -reach(); lag <= reach(); ++lag) {
    const auto pairs = static_cast<double>(std::max<Index>(width - std::abs(lag - shift), 0));
    sum += pairs * (lag == 0 ? 1 : at_lags[std::abs(lag) - 1]);
  }
  return sum;
}

Speckle measure_speckle(const Sample& sample) {
  if (sample.tiles.empty()) return {};
  if (const std::optional<Speckle> speckle = speckle_of_complex_samples(sample)) return *speckle;
  if (sample.dates.size() > 1) {
    if (Speckle speckle = speckle_of_dates(sample); shows_speckle(speckle)) return speckle;
  }
  if (const std::optional<int> other = unlike_channel(sample)) {
    if (Speckle speckle = speckle_of_channels(sample, *other); shows_speckle(speckle)) {
      return speckle;
    }
  }
  std::vector<LogImage> images;
  add_images(images, sample, [&](Index /*number*/, Tile tile) {
    return std::vector{log_ratio(tile.size(), sample.read(0, tile).powers(0), nullptr)};
  });
  return speckle_of(sample, images, 1);
}

std::optional<double> looks_of_shapes(const Sample& sample, const Speckle& speckle, Extent window) {
  const int order = order_of(sample.kind);
  const Extent pitch{window.rows + speckle.down.reach(), window.columns + speckle.across.reach()};
  const Index step =
      std::max<Index>(1, sample.valid_pixels / (pitch.rows * pitch.columns) / 10'000);
  std::vector<std::vector<float>> by_tile(sample.tiles.size());
  sample.for_each_tile([&](Index number, Tile tile) {
    const MatrixImage means = window_means(sample.read(0, tile), window, pitch);
    for (Index i = 0; i + 1 < means.pixels(); i += step) {
      if ((i + 1) % means.size.columns == 0) continue;
      // The distance of non-local means between two neighbours, each scaled to a determinant of 1.
      SmallMatrix mean{sample.kind};
      for (const SmallMatrix& own : {SmallMatrix::at(means, i), SmallMatrix::at(means, i + 1)}) {
        const double factor = std::exp(-own.ln_det() / (2 * order)) / std::numbers::sqrt2;
        mean.add(own, {factor, factor, factor});
      }
      const auto distance = static_cast<float>(2 * mean.ln_det());
      if (std::isfinite(distance)) by_tile[number].push_back(distance);
    }
  });
  std::vector<float> distances;
  for (const std::vector<float>& some : by_tile)
    distances.insert(distances.end(), some.begin(), some.end());
  if (length_of(distances) < kLeastPairs) return std::nullopt;
  // With many looks, 2 L times the distance is chi-squared with n^2 - 1 degrees of freedom. The
  // offsets are fitted to simulated Wishart matrices, which they meet within 3%.
  const double median = std::max(quantile(distances, 0.5), 1 / kMostLooks);
  return order == 2 ? 1.183 / median + 1.1 : 3.672 / median + 1.68;
}

}  // namespace gpuproc::polsar
