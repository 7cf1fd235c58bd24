#include "ops/polsar/survey/steady_speckle.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/log.hpp"
#include "ops/polsar/survey/estimates.hpp"

namespace gpuproc::polsar {
namespace {

/// The speckle's variance in the difference between the logarithms of two pixels of one date.
struct Variance {
  double sum = 0;
  double squares = 0;
  double count = 0;

  void operator+=(const Variance& more) {
    *this = {sum + more.sum, squares + more.squares, count + more.count};
  }

  [[nodiscard]] double mean() const { return sum / count; }
  /// Relative. Neighbouring terms share pixels and speckle, so only one in four counts.
  [[nodiscard]] double error() const { return 2 * std::sqrt(squares) / sum; }
  [[nodiscard]] double at_most() const {
    return count > 0 && mean() > 2 / kMostLooks ? mean() * (1 + 2 * error()) : HUGE_VAL;
  }
  /// One logarithm's variance is the trigamma function of the looks.
  [[nodiscard]] double looks() const { return 2 / mean() + 0.5 - std::min(mean(), 4.0) / 24; }
};

enum Measure { of_earlier_date, of_later_date, of_channels };
using Variances = std::array<Variance, 3>;

/// Sums for a stretch of columns, each by itself, so that the loop over them vectorises.
struct ColumnSums {
  static constexpr Index kColumns = 64;
  using Row = std::array<float, kColumns>;

  std::array<Row, 3> sums{};
  std::array<Row, 3> squares{};
  Row counts{};

  void add(const DatePair& pair, Range pixels, Index offset) {
    const auto contrasts_of = [&](const LogImage& image) {
      Row contrasts{};
      const float* values = image.values.data() + pixels.begin;
      for (Index i = 0; i < pixels.size(); ++i) contrasts[i] = values[i + offset] - values[i];
      const std::vector<float>& weights = pair.ratios.front().weights;
      for (Index i = 0; !weights.empty() && i < pixels.size(); ++i)
        contrasts[i] *= weights[pixels.begin + i];
      return contrasts;
    };
    const Row first = contrasts_of(pair.ratios.front());
    const Row last = contrasts_of(pair.ratios.back());
    const Row earlier_first = contrasts_of(pair.earlier.front());
    const Row earlier_last = contrasts_of(pair.earlier.back());
    for (Index i = 0; i < pixels.size(); ++i) {
      const float earlier = -(first[i] * earlier_first[i] + last[i] * earlier_last[i]) / 2;
      const std::array terms{earlier, (first[i] * first[i] + last[i] * last[i]) / 2 - earlier,
                             (first[i] - last[i]) * (first[i] - last[i]) / 4};
      const bool is_known = !std::isnan(earlier);
      counts[i] += is_known ? 1 : 0;
      for (std::size_t measure = 0; measure < terms.size(); ++measure) {
        const float term = is_known ? terms[measure] : 0;
        sums[measure][i] += term;
        squares[measure][i] += term * term;
      }
    }
  }
};

/// With one channel, the last is 0, which counts as no measurement.
Variances variances_in(const DatePair& pair, Extent apart) {
  const auto [rows, columns] = pair.ratios.front().size;
  ColumnSums by_column;
  for (Index row = 0; row + apart.rows < rows; ++row) {
    const Index end = (row + 1) * columns - apart.columns;
    for (Index first = row * columns; first < end; first += ColumnSums::kColumns) {
      by_column.add(pair, {first, std::min(first + ColumnSums::kColumns, end)},
                    apart.rows * columns + apart.columns);
    }
  }
  Variances found;
  for (std::size_t measure = 0; measure < found.size(); ++measure) {
    for (Index i = 0; i < ColumnSums::kColumns; ++i) {
      found[measure] +=
          {by_column.sums[measure][i], by_column.squares[measure][i], by_column.counts[i]};
    }
  }
  return found;
}

Variances variances_at(std::span<const DatePair> pairs, Extent apart, ThreadPool& pool) {
  std::vector<Variances> by_pair(pairs.size());
  pool.for_each(length_of(pairs), [&](Index i) { by_pair[i] = variances_in(pairs[i], apart); });
  Variances all;
  for (const Variances& some : by_pair) {
    for (std::size_t measure = 0; measure < all.size(); ++measure) all[measure] += some[measure];
  }
  return all;
}

/// `independent` is the measure's variance at the first lag beyond `reach`.
Correlation correlation_by(std::span<const DatePair> pairs, Measure measure, Extent unit,
                           Index reach, const Variance& independent, ThreadPool& pool) {
  constexpr double kNegligible = 0.01;
  Correlation correlation;
  for (Index lag = 1; lag <= reach; ++lag) {
    const Variance near = variances_at(pairs, {unit.rows * lag, unit.columns * lag}, pool)[measure];
    const double of_logarithms = 1 - near.mean() / independent.mean();
    // It takes more to believe in any correlation than in its tail.
    const double least = kNegligible + (lag == 1 ? 2 * independent.error() : 0);
    if (std::isnan(of_logarithms) || of_logarithms < least) break;
    // Intensities correlate a little more than their logarithms do.
    const double more = (1 - of_logarithms) / (2 * independent.looks() + 1);
    correlation.at_lags.push_back(std::min(1.0, of_logarithms * (1 + more)));
  }
  return correlation;
}

}  // namespace

Speckle steady_speckle(std::span<const DatePair> pairs, const Speckle& of_ratios,
                       ThreadPool& pool) {
  // Changes may have hidden the last lag of the correlation from the ratios.
  const Extent reach{of_ratios.down.reach() + 1, of_ratios.across.reach() + 1};
  const Variances down = variances_at(pairs, {reach.rows + 1, 0}, pool);
  const Variances across = variances_at(pairs, {0, reach.columns + 1}, pool);
  Variances both = down;
  for (std::size_t i = 0; i < both.size(); ++i) both[i] += across[i];
  // The dates of a measured series differ in their looks by about this factor, which is no change.
  // So the measure of the channels, which takes both dates, comes first.
  constexpr double kBetweenDates = 1.06;
  const Measure of_date = both[of_earlier_date].at_most() < both[of_later_date].at_most()
                              ? of_earlier_date
                              : of_later_date;
  const double least = of_ratios.looks.value_or(kMostLooks);
  const auto shows_more = [&](Measure tried, double factor) {
    const double error = std::hypot(both[tried].error(), of_ratios.error);
    return std::isfinite(down[tried].at_most() + across[tried].at_most()) &&
           both[tried].looks() > least * (factor + 2 * error);
  };
  const bool channels_do = shows_more(of_channels, 1.01) &&
                           both[of_channels].at_most() < kBetweenDates * both[of_date].at_most();
  const Measure measure = channels_do ? of_channels : of_date;
  if (!shows_more(measure, 1.01)) return of_ratios;
  Speckle steady = of_ratios;
  steady.down = correlation_by(pairs, measure, {1, 0}, reach.rows, down[measure], pool);
  steady.across = correlation_by(pairs, measure, {0, 1}, reach.columns, across[measure], pool);
  if (channels_do || shows_more(measure, kBetweenDates)) steady.looks = both[measure].looks();
  log::debug("survey: the ratios of dates show {:.3g} looks, and without small changes {:.3g}",
             least, both[measure].looks());
  return steady;
}

}  // namespace gpuproc::polsar
