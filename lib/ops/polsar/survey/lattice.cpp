#include "ops/polsar/survey/lattice.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/polsar/survey/estimates.hpp"

namespace gpuproc::polsar {
namespace {

/// One window at all dates.
struct WindowSeries {
  std::vector<SmallMatrix> matrices;
  std::vector<double> levels;  ///< (date, channel): logarithms, less their mean over the dates.
  double ln_dets = 0;          ///< This and the next are sums over the dates.
  double ln_diagonals = 0;
  float unevenness =
      1;  ///< The lowest fifth of the dates', which the edge of a change does not raise.

  [[nodiscard]] bool is_valid() const { return std::isfinite(ln_dets + ln_diagonals); }
};

WindowSeries series_at(const Lattice& lattice, Index window) {
  const std::vector<MatrixImage>& dates = lattice.dates;
  const int order = order_of(dates.front().kind);
  WindowSeries series;
  series.matrices.reserve(dates.size());
  series.levels.reserve(dates.size() * order);
  std::array<double, 4> sums{};
  for (const MatrixImage& date : dates) {
    series.ln_dets += series.matrices.emplace_back(SmallMatrix::at(date, window)).ln_det();
    for (int i = 0; i < order; ++i) {
      sums[i] += series.levels.emplace_back(std::log(date.powers(i)[window]));
    }
  }
  for (std::size_t i = 0; i < series.levels.size(); ++i) {
    series.levels[i] -= sums[i % order] / static_cast<double>(dates.size());
  }
  for (const double sum : sums) series.ln_diagonals += sum;
  if (!series.is_valid()) return series;
  std::vector<float> uneven(dates.size());
  for (std::size_t date = 0; date < dates.size(); ++date)
    uneven[date] = lattice.unevenness[date][window];
  series.unevenness = static_cast<float>(quantile(uneven, 0.2));
  return series;
}

/// `gains` multiply the amplitudes at each date. Their product over the dates is 1, so they leave
/// the sums of logarithms as they are.
Statistic statistic_of(const WindowSeries& series,
                       const std::vector<std::array<double, 4>>& gains) {
  const auto dates = static_cast<double>(gains.size());
  SmallMatrix mean{series.matrices.front().kind};
  for (std::size_t date = 0; date < gains.size(); ++date)
    mean.add(series.matrices[date], gains[date]);
  for (double& element : mean.element) element /= dates;
  return {static_cast<float>(dates * mean.ln_det() - series.ln_dets),
          static_cast<float>(dates * mean.ln_diagonal() - series.ln_diagonals)};
}

std::vector<Index> valid_neighbours(const std::vector<WindowSeries>& all, Extent size,
                                    Index window) {
  std::vector<Index> found;
  for (Index i = 0; i < 9; ++i) {
    const Index row = window / size.columns + i / 3 - 1;
    const Index column = window % size.columns + i % 3 - 1;
    if (i == 4 || row < 0 || row >= size.rows || column < 0 || column >= size.columns) continue;
    if (all[row * size.columns + column].is_valid()) found.push_back(row * size.columns + column);
  }
  return found;
}

WindowTest test_window(const std::vector<WindowSeries>& all, Index window,
                       const std::vector<Index>& neighbours, const float* variances) {
  const WindowSeries& own = all[window];
  const auto count = static_cast<float>(neighbours.size());
  const std::size_t order = own.levels.size() / own.matrices.size();
  std::vector<std::array<double, 4>> gains(own.matrices.size());
  for (std::size_t i = 0; i < own.levels.size(); ++i) {
    double level = 0;
    for (const Index other : neighbours) level += all[other].levels[i];
    gains[i / order][i % order] = std::exp(-level / (2 * count));
  }
  WindowTest test{.own = statistic_of(own, gains),
                  .neighbours = count,
                  .variance = variances[window],
                  .unevenness = own.unevenness,
                  .unevenness_around = 0};
  for (const Index other : neighbours) {
    // Taking out the neighbours' own mean removes one neighbour's worth of their scatter.
    const Statistic statistic = statistic_of(all[other], gains);
    const float diagonal = statistic.diagonal / (count - 1) / variances[other];
    test.unevenness_around += all[other].unevenness / count;
    test.around.diagonal += diagonal;
    test.around.whole +=
        diagonal + (statistic.whole - statistic.diagonal) / count / variances[other];
  }
  return test;
}

}  // namespace

MatrixImage spans_and_squares(const MatrixImage& image) {
  const Index pixels = image.pixels();
  MatrixImage spans{MatrixKind::diagonal2, image.size, std::vector<float>(2 * pixels)};
  for (int channel = 0; channel < order_of(image.kind); ++channel) {
    const float* powers = image.powers(channel);
    for (Index i = 0; i < pixels; ++i) spans.values[i] += powers[i];
  }
  // Over any one span, the squares neither overflow nor vanish.
  const auto valid = std::ranges::find_if(spans.values, is_valid);
  const float scale = valid != spans.values.end() ? 1 / *valid : 1;
  for (Index i = 0; i < pixels; ++i) {
    spans.values[i] *= scale;
    spans.values[pixels + i] = spans.values[i] * spans.values[i];
  }
  return spans;
}

void Lattice::add(const MatrixImage& image, const MatrixImage& spans, Extent window, Extent pitch,
                  Extent first) {
  dates.push_back(window_means(image, window, pitch, first));
  const MatrixImage moments = window_means(spans, window, pitch, first);
  std::vector<float>& uneven = unevenness.emplace_back(moments.pixels());
  for (Index i = 0; i < moments.pixels(); ++i) {
    const float ratio = moments.plane(1)[i] / moments.plane(0)[i] / moments.plane(0)[i];
    uneven[i] = is_valid(ratio) ? ratio : 1;
  }
}

LatticeTests test_lattice(const Lattice& lattice) {
  const std::vector<MatrixImage>& dates = lattice.dates;
  const MatrixImage& variance = lattice.variance;
  const auto order = static_cast<std::size_t>(order_of(dates.front().kind));
  std::vector<WindowSeries> all(variance.pixels());
  for (Index window = 0; window < length_of(all); ++window)
    all[window] = series_at(lattice, window);
  LatticeTests tests;
  for (Index window = 0; window < length_of(all); ++window) {
    const std::vector<Index> neighbours = valid_neighbours(all, variance.size, window);
    if (!all[window].is_valid() || neighbours.size() < 2) continue;
    tests.windows.push_back(test_window(all, window, neighbours, variance.plane(0)));
    // Each date is compared with the one half of the series later, so that dates which share some
    // speckle, as close ones can, do not rule.
    const std::vector<double>& here = all[window].levels;
    const std::vector<double>& there = all[neighbours[window % neighbours.size()]].levels;
    const std::size_t later = dates.size() / 2 * order;
    for (std::size_t i = 0; i + later < here.size(); ++i) {
      const double contrast = (here[i + later] - here[i]) - (there[i + later] - there[i]);
      tests.contrasts.push_back(static_cast<float>(std::abs(contrast)) /
                                std::sqrt(variance.plane(0)[window]));
    }
  }
  return tests;
}

}  // namespace gpuproc::polsar
