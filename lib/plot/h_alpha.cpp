#include <cmath>

#include "core/error.hpp"
#include "plot/pictures.hpp"
#include "plot/raster.hpp"

namespace gpuproc::plot {
namespace {

struct Zone {
  Interval entropy;
  Interval alpha;
  const char* meaning;
};

/// Cloude and Pottier's zones, from Z1 to Z9.
constexpr std::array<Zone, 9> kZones{{{{0.9, 1}, {55, 90}, "high-entropy multiple"},
                                      {{0.9, 1}, {40, 55}, "high-entropy volume"},
                                      {{0.9, 1}, {0, 40}, "not feasible"},
                                      {{0.5, 0.9}, {50, 90}, "multiple"},
                                      {{0.5, 0.9}, {40, 50}, "vegetation"},
                                      {{0.5, 0.9}, {0, 40}, "rough surface"},
                                      {{0, 0.5}, {47.5, 90}, "double bounce"},
                                      {{0, 0.5}, {42.5, 47.5}, "dipole"},
                                      {{0, 0.5}, {0, 42.5}, "smooth surface"}}};

Point in_plane(double entropy, double alpha) { return {entropy, alpha / 90}; }

/// The entropy and alpha of a diagonal coherency matrix, whose eigenvectors have alphas of 0, 90
/// and 90 degrees.
Point point_of(const std::array<double, 3>& diagonal) {
  const double span = diagonal[0] + diagonal[1] + diagonal[2];
  double entropy = 0;
  for (const double value : diagonal) {
    if (value > 0) entropy -= value / span * std::log(value / span) / std::log(3);
  }
  return in_plane(entropy, 90 * (1 - diagonal[0] / span));
}

/// The bounds of what a pixel can be: up along the lower one, and back along the upper one.
std::vector<Point> feasible_outline() {
  constexpr int kSteps = 200;
  std::vector<Point> outline;
  for (int i = 0; i <= kSteps; ++i) outline.push_back(point_of({kSteps, 1.0 * i, 1.0 * i}));
  for (int i = kSteps; i >= 0; --i) outline.push_back(point_of({1.0 * i, kSteps, kSteps}));
  outline.push_back({0, 1});
  return outline;
}

/// The outline of the feasible region for two channels, whose eigenvectors have alphas of 0 and 90
/// degrees at the bounds.
std::vector<Point> feasible_outline_of_pair() {
  constexpr int kSteps = 400;
  std::vector<Point> outline;
  for (int i = 0; i <= kSteps; ++i) {
    const Point of_three = point_of({1.0 * (kSteps - i), 1.0 * i, 0});
    outline.push_back({of_three.x * std::log2(3), of_three.y});
  }
  return outline;
}

/// Small scenes get large bins, or each would hold a single pixel.
Raster count_pixels(const Source& entropy, const Source& alpha, ThreadPool& pool) {
  const Extent size{entropy.shape()[0], entropy.shape()[1]};
  const Index fineness = element_count(entropy.shape()) < 50000 ? 1 : 2;
  Raster counts{.size = {90 * fineness, 120 * fineness}};
  counts.values.resize(counts.size.rows * counts.size.columns);
  const auto bin = [](double fraction, Index bins) {
    return std::min(bins - 1,
                    static_cast<Index>(std::clamp(fraction, 0.0, 1.0) * static_cast<double>(bins)));
  };
  const Tiles tiles(size);
  std::vector<std::vector<double>> of_workers(pool.threads());
  pool.for_each_on_workers(tiles.count(), pool.threads(), [&](Index tile, int worker) {
    const Box box = matrix_box(tiles[tile].rows, tiles[tile].columns);
    std::vector<float> entropies(element_count(box.count));
    std::vector<float> alphas(entropies.size());
    read_box(entropy, box, entropies.data());
    read_box(alpha, box, alphas.data());
    std::vector<double>& own = of_workers[worker];
    own.resize(counts.values.size());
    for (std::size_t i = 0; i < alphas.size(); ++i) {
      const Point at = in_plane(entropies[i], alphas[i]);
      if (std::isnan(at.x + at.y)) continue;
      ++own[bin(at.y, counts.size.rows) * counts.size.columns + bin(at.x, counts.size.columns)];
    }
  });
  for (const std::vector<double>& own : of_workers)
    std::ranges::transform(own, counts.values, counts.values.begin(), std::plus());
  return counts;
}

void draw_zones(Figure& figure) {
  for (std::size_t i = 0; i < kZones.size(); ++i) {
    const auto [entropy, alpha, meaning] = kZones[i];
    figure.line({in_plane(entropy.low, alpha.high), in_plane(entropy.low, alpha.low),
                 in_plane(entropy.high, alpha.low)},
                kInk, 1);
    figure.note(in_plane(entropy.low + 0.025, alpha.high), fmt::format("Z{}", i + 1), -18);
    figure.caption(fmt::format("Z{} {}", i + 1, meaning));
  }
}

}  // namespace

Figure draw_h_alpha_plane(const Subject& subject, const EntropyAlphaPlane& datasets) {
  constexpr Colour kInfeasible{0.92, 0.92, 0.92};
  const SourcePtr entropy = subject.open(datasets.entropy, 2);
  const Raster counts =
      count_pixels(*entropy, *subject.open_like(datasets.alpha, *entropy), subject.pool());
  double pixels = 0;
  for (const double count : counts.values) pixels += count;

  Frame frame = subject.frame("Entropy–alpha plane", fmt::format("{:.0f} valid pixels", pixels),
                              {"Entropy H", "", {0, 1}}, {"Mean alpha angle", "degrees", {0, 90}});
  frame.pixels = {720, 960};
  Figure figure(frame);
  const bool logarithmic = subject.options().decibels.value_or(true);
  const auto shown = [&](double count) { return logarithmic ? std::log10(count) : count; };
  const Ruler bar(
      logarithmic ? "log₁₀ of the pixels in a bin" : "Pixels in a bin", "",
      subject.options().limits.value_or(Interval{0, shown(std::max(counts.quantile(1), 10.0))}));
  const bool of_pair = text_in(subject.file().attributes("/"), "matrix") == "C2";
  const std::vector<Point> outline = of_pair ? feasible_outline_of_pair() : feasible_outline();
  figure.area({{0, 0}, {1, 0}, {1, 1}, {0, 1}}, kInfeasible);
  figure.area(outline, kPaper);
  figure.cells(counts.size, subject.pool(), [&](Index row, Index column) -> std::optional<Colour> {
    const double count = counts.at(row, column);
    if (count == 0) return std::nullopt;
    return ColourMap::sequential()(bar.fraction_of_value(shown(count)));
  });
  figure.line(outline, kInk, 2);
  figure.colour_bar({ColourMap::sequential()}, bar);
  if (!of_pair) draw_zones(figure);
  figure.key(kInfeasible, "Beyond the bounds");
  return figure;
}

}  // namespace gpuproc::plot
