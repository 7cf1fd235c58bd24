#include "ops/polsar/survey/series_looks.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/log.hpp"
#include "ops/polsar/matrices/wishart.hpp"
#include "ops/polsar/survey/estimates.hpp"
#include "ops/polsar/survey/ground.hpp"
#include "ops/polsar/survey/lattice.hpp"
#include "ops/polsar/survey/threshold.hpp"

namespace gpuproc::polsar {
namespace {

constexpr Index kLeastWindows = 30;
constexpr Index kShortestSide = 3;

/// Where the measured windows lie along one axis: so far apart that they share no speckle, and on
/// the job's own blocks of looks.
struct AxisPlan {
  AxisPlan(Index wanted, Index block_of_looks, Index longest_side, Index gap)
      : side(std::min(wanted, longest_side)),
        block(side == wanted ? block_of_looks : 1),
        // Blocks this long share next to nothing, even where they touch.
        pitch(block >= 6 * gap ? side : round_up(side + gap, block)) {}

  [[nodiscard]] Index count_in(Index size) const {
    return std::max<Index>(0, size - side + pitch) / pitch;
  }
  /// The start of one of several lattices, in a tile that starts at `tile_start` of the crop. Each
  /// `tile` is shifted too, so that the lattices keep no step with a regular texture.
  [[nodiscard]] Index origin(Index lattice, Index tile, Index tile_start) const {
    const Index places = pitch / block;
    return round_up(tile_start, block) - tile_start +
           (lattice * places / lattices + tile) % places * block;
  }

  Index side;
  Index block;
  Index pitch;
  Index lattices = 1;  ///< A small sample has several, which are shifted against each other.
};

struct LatticePlan {
  AxisPlan down;
  AxisPlan across;
  double windows = 0;  ///< The number of windows in one lattice.

  [[nodiscard]] Extent window() const { return {down.side, across.side}; }
  [[nodiscard]] Extent pitch() const { return {down.pitch, across.pitch}; }
  [[nodiscard]] Index lattices() const { return down.lattices * across.lattices; }
};

/// A window that the sample holds too few times is cut down.
LatticePlan plan_lattices(const Sample& sample, const Speckle& speckle, Extent window, Extent looks,
                          Index longest_side, double wanted) {
  // Any window of several pixels gets a gap, for a correlation too weak to have been seen.
  const Index least_gap = window.rows > 1 || window.columns > 1 ? 1 : 0;
  LatticePlan plan{
      {window.rows, looks.rows, longest_side, std::max(speckle.down.reach(), least_gap)},
      {window.columns, looks.columns, longest_side, std::max(speckle.across.reach(), least_gap)}};
  Index pixels = 0;
  for (const Tile tile : sample.tiles) {
    plan.windows += static_cast<double>(plan.down.count_in(tile.rows.size()) *
                                        plan.across.count_in(tile.columns.size()));
    pixels += tile.pixels();
  }
  plan.windows *=
      static_cast<double>(sample.valid_pixels) / static_cast<double>(std::max<Index>(pixels, 1));
  if (plan.windows < 150 && longest_side > kShortestSide) {
    return plan_lattices(sample, speckle, window, looks, longest_side - 1, wanted);
  }
  const Index shifts = plan.windows * 2 > wanted ? 1 : (sample.valid_pixels > 50'000 ? 2 : 3);
  for (AxisPlan* axis : {&plan.down, &plan.across}) {
    axis->lattices = std::min(shifts, axis->pitch / axis->block);
  }
  return plan;
}

/// Tests the plan's lattices, and measures the `ground` in the same windows unless that is null.
LatticeTests test_lattices(const Sample& sample, const LatticePlan& plan, double wanted,
                           Ground* ground) {
  std::vector<LatticeTests> by_tile(sample.tiles.size());
  std::vector<Ground> grounds(sample.tiles.size());
  sample.for_each_tile([&](Index number, Tile tile) {
    const double needed = std::min(1.0, wanted / plan.windows);
    const auto width = static_cast<Index>(needed * static_cast<double>(tile.columns.size()));
    tile.columns = piece(tile.columns, std::max(width, 4 * plan.across.pitch), 0);
    std::vector<Extent> origins(plan.lattices());
    for (Index i = 0; i < plan.lattices(); ++i) {
      origins[i] = {plan.down.origin(i / plan.across.lattices, number,
                                     tile.rows.begin - sample.area.rows.begin),
                    plan.across.origin(i % plan.across.lattices, number,
                                       tile.columns.begin - sample.area.columns.begin)};
    }
    std::vector<Lattice> lattices(origins.size());
    MatrixImage first;
    MatrixImage first_spans;
    for (Index date = 0; date < length_of(sample.dates); ++date) {
      MatrixImage image = sample.read(date, tile);
      MatrixImage spans = spans_and_squares(image);
      for (std::size_t i = 0; i < lattices.size(); ++i) {
        lattices[i].add(image, spans, plan.window(), plan.pitch(), origins[i]);
      }
      if (date == 0) {
        first = std::move(image);
        first_spans = std::move(spans);
      } else if (ground != nullptr && date + 1 == length_of(sample.dates)) {
        grounds[number].add_texture(first_spans, spans, plan.window(), plan.pitch(), origins[0]);
        if (is_diagonal(sample.kind) && !sample.has_co_and_cross())
          grounds[number].add_likeness(first, image);
      }
    }
    const MatrixImage variance = sample.read_variance(tile);
    for (std::size_t i = 0; i < lattices.size(); ++i) {
      lattices[i].variance = window_means(variance, plan.window(), plan.pitch(), origins[i]);
      by_tile[number].append(test_lattice(lattices[i]));
    }
  });
  LatticeTests all;
  for (const LatticeTests& some : by_tile) all.append(some);
  for (std::size_t i = 0; ground != nullptr && i < grounds.size(); ++i) ground->append(grounds[i]);
  return all;
}

/// Judges whether the neighbours of a window show nothing but speckle. That favours no statistic of
/// the window itself, which shares no speckle with them.
class UnchangedGround {
 public:
  UnchangedGround(const std::vector<WindowTest>& tests, MatrixKind kind, double dates,
                  double intensity_looks)
      : intensity_freedom_((dates - 1) * order_of(kind)),
        freedom_((dates - 1) * elements_of(kind)),
        expected_(EqualityTest(diagonal_kind(order_of(kind)), {{dates, intensity_looks}}).mean() /
                  intensity_looks),
        lost_share_(lost_looks(kind, dates) / std::max(intensity_looks, 1.0 * least_looks(kind))),
        noise_of_gain_((intensity_looks - 1.0 / 6) / std::max(intensity_looks - 0.4, 0.3)) {
    std::vector<float> values(tests.size());
    std::ranges::transform(tests, values.begin(),
                           [](const WindowTest& t) { return t.around.whole; });
    quiet_ = quantile(values, 0.1);
    std::ranges::transform(tests, values.begin(), &WindowTest::unevenness);
    usual_unevenness_ = quantile(values, 0.5);
    // Where much has changed, slighter changes lie around it, and only the quietest ground serves.
    const auto passed = std::ranges::count_if(
        tests, [this](const WindowTest& t) { return statistic_of(t).has_value(); });
    if (5 * passed < 4 * length_of(tests)) allowance_ = 2;
  }

  /// The window's statistic at the typical looks, or nothing if its surroundings changed.
  [[nodiscard]] std::optional<float> statistic_of(const WindowTest& test) const {
    // The relative scatter of the neighbours' mean statistic, with some room for texture.
    const auto scatter = [&test](double freedom) {
      return std::sqrt(2 / (freedom * test.neighbours) + 0.01);
    };
    const double room = std::max(1.0, test.unevenness_around / usual_unevenness_);
    const double weight = (1 / test.variance - lost_share_) / (1 - lost_share_);
    if (test.around.diagonal > room * expected_ * (1 + 1.5 * scatter(intensity_freedom_)) ||
        test.around.whole > room * quiet_ * std::exp(allowance_ * scatter(freedom_)) ||
        weight <= 0) {
      return std::nullopt;
    }
    // The gains are means of the neighbours' logarithms, whose speckle adds to the statistic.
    const double added = test.own.diagonal * noise_of_gain_ / (test.neighbours + noise_of_gain_);
    return static_cast<float>(std::max(test.own.whole - added, 0.0) * weight);
  }

 private:
  double intensity_freedom_;
  double freedom_;
  double expected_;  // The mean statistic of the intensities.
  double lost_share_;
  double noise_of_gain_;    // The variance of a logarithm, over twice its share of the statistic.
  double quiet_ = 0;        // The neighbours' statistic where it is low.
  double allowance_ = 3.5;  // How far above that they may be, in standard deviations.
  double usual_unevenness_ = 1;
};

/// Uneven windows have fewer looks, and give most false alarms, so they are fitted apart. Strata
/// that hold too few unchanged windows are left out.
std::vector<Stratum> strata_of(std::vector<WindowTest> tests, const UnchangedGround& ground) {
  std::ranges::stable_sort(tests, {}, &WindowTest::unevenness);
  std::vector<double> ends{1};
  if (tests.size() >= 400) ends = {0.75, 1};
  if (tests.size() >= 1500) ends = {0.5, 0.8, 0.95, 1};
  std::vector<Stratum> strata;
  auto test = tests.begin();
  for (const double share : ends) {
    const auto end = tests.begin() + static_cast<Index>(share * static_cast<double>(tests.size()));
    Stratum stratum{static_cast<double>(end - test) / static_cast<double>(tests.size())};
    for (; test != end; ++test) {
      if (const auto statistic = ground.statistic_of(*test))
        stratum.statistics.push_back(*statistic);
    }
    if (length_of(stratum.statistics) >= kLeastWindows) strata.push_back(std::move(stratum));
  }
  return strata;
}

struct Fit {
  MeasuredLooks found;
  Index longest_side = 1;  ///< The longest side of the windows that were measured.
  double unchanged_share = 0;
};

std::optional<Fit> fit_looks(const Sample& sample, const Speckle& speckle, Extent window,
                             Extent looks, Index longest_side, Ground* ground = nullptr) {
  const auto dates = static_cast<double>(sample.dates.size());
  const double wanted = std::clamp(60'000 / dates, 4'000.0, 12'000.0);
  const LatticePlan plan = plan_lattices(sample, speckle, window, looks, longest_side, wanted);
  if (plan.windows < kLeastWindows) return std::nullopt;
  LatticeTests tests = test_lattices(sample, plan, wanted, ground);
  if (length_of(tests.windows) < kLeastWindows || tests.contrasts.empty()) return std::nullopt;
  const double intensity_looks = looks_of_log_ratios(quantile(tests.contrasts, 0.5), 4);
  if (intensity_looks >= kMostLooks) return std::nullopt;

  const double freedom = (dates - 1) * elements_of(sample.kind);
  const double overlap = std::max(1.0, static_cast<double>(plan.lattices()) / 2);
  const std::vector<Stratum> strata =
      strata_of(tests.windows, UnchangedGround(tests.windows, sample.kind, dates, intensity_looks));
  double unchanged = 0;
  for (const Stratum& stratum : strata) unchanged += static_cast<double>(stratum.statistics.size());
  const double unchanged_share = unchanged / static_cast<double>(tests.windows.size());
  const double fewest = fewest_looks_for_a_test(sample.kind);
  MeasuredLooks found{std::max(intensity_looks, fewest), 3 / std::sqrt(plan.windows * (dates - 1))};
  if (unchanged_share >= 0.05) {
    const double threshold = threshold_of(strata, freedom);
    const auto excess = [&](double tried) {
      const EqualityTest test(sample.kind, {{dates, tried}});
      return extrapolated_threshold(test.critical(0.5), test.critical(0.1)) / tried - threshold;
    };
    // Heavy texture, or channels that are alike, widen the statistic by at most this much. What
    // seems to need fewer looks than that is real change.
    const double widening =
        (1 + 2.326 * std::sqrt(2 / freedom + 0.3)) / (1 + 2.326 * std::sqrt(2 / freedom));
    const double least = std::max(fewest, intensity_looks / widening);
    found = {zero_of_falling(excess, least, 1.25 * intensity_looks + least_looks(sample.kind)),
             2.5 * std::sqrt((2 / freedom) * overlap / unchanged)};
  }
  const double extra = speckle.is_independent() ? 0 : kExtraLooks;
  found.looks = (found.looks - extra) * speckle.gain(window) / speckle.gain(plan.window()) + extra;
  log::debug(
      "survey: {} windows of {}x{}, {:.0f}% of them unchanged; their intensities have {:.3g} looks",
      tests.windows.size(), plan.down.side, plan.across.side, 100 * unchanged_share,
      intensity_looks);
  return Fit{found, std::max(plan.down.side, plan.across.side), unchanged_share};
}

}  // namespace

std::optional<MeasuredLooks> measure_series_looks(const Sample& sample, const Speckle& speckle,
                                                  Extent window, Extent looks) {
  Ground ground;
  std::optional<Fit> fit = fit_looks(sample, speckle, window, looks, 16, &ground);
  if (!fit) return std::nullopt;
  // Among small fields that changed, few windows and their neighbours lie within one field. Smaller
  // windows do, and the correlation of pixels takes their looks to the whole window's.
  while (fit->unchanged_share < 0.4 && fit->longest_side > kShortestSide) {
    const std::optional<Fit> smaller =
        fit_looks(sample, speckle, window, looks, std::max(kShortestSide, fit->longest_side / 2));
    if (!smaller || smaller->found.looks <= fit->found.looks) break;
    fit = smaller;
  }
  return MeasuredLooks{fit->found.looks, fit->found.error,
                       ground.cost(sample.kind, static_cast<double>(sample.dates.size()))};
}

}  // namespace gpuproc::polsar
