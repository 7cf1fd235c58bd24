#include "ops/pulsed/detection/likelihood.hpp"

#include <algorithm>
#include <boost/math/tools/minima.hpp>
#include <numbers>
#include <utility>

#include "ops/statistics.hpp"

namespace gpuproc::detect {
namespace {

Node node_at(const Merit& merit, double at, Span limits) {
  at = limits.nearest_to(at);
  return {at, merit(at)};
}

/// A step from the summit over which the likelihood falls as over 0.6 of a standard deviation.
double fitting_step(const Merit& merit, Node summit, double step, Span limits) {
  constexpr double kWanted = 0.18;
  constexpr int kMostTries = 12;
  const double widest = (limits.high - limits.low) / 6;
  step = std::min(step, widest);
  for (int tries = 0; tries < kMostTries; ++tries) {
    double drop = 0;
    double sides = 0;
    for (const double at : {summit.at - step, summit.at + step}) {
      if (!limits.holds(at)) continue;
      drop += summit.merit - merit(at);
      ++sides;
    }
    const double factor = std::sqrt(kWanted * sides / std::max(drop, 1e-9));
    if (factor > 0.7 && (factor < 1.4 || step >= widest)) break;
    step = std::min(step * std::clamp(factor, 0.02, 4.0), widest);
  }
  return step;
}

}  // namespace

Node summit_near(const Merit& merit, double start, double step, Span limits) {
  Node best = node_at(merit, start, limits);
  Node behind = node_at(merit, best.at - step, limits);
  Node ahead = node_at(merit, best.at + step, limits);
  if (behind.merit > ahead.merit) {
    std::swap(behind, ahead);
    step = -step;
  }
  while (ahead.merit > best.merit) {
    behind = std::exchange(best, ahead);
    step *= 1.6;
    ahead = node_at(merit, best.at + step, limits);
  }
  const double drop = best.merit - std::min(behind.merit, ahead.merit);
  const double width = ahead.at - behind.at;
  if (!(drop > 0) || width == 0) return best;
  // This many bits of the bracket are about a thirtieth of a standard deviation.
  const int bits = static_cast<int>(std::clamp(std::log2(drop) / 2 + 7, 4.0, 24.0));
  std::uintmax_t most_steps = 40;
  const auto [share, loss] = boost::math::tools::brent_find_minima(
      [&](double part) { return best.merit - merit(behind.at + part * width); }, 0.0, 1.0, bits,
      most_steps);
  return loss < 0 ? Node{behind.at + share * width, best.merit - loss} : best;
}

std::vector<Node> nodes_around(const Merit& merit, Node summit, double step, Span limits) {
  constexpr int kMostEachSide = 24;
  std::vector<Node> nodes{summit};
  if (!(limits.high > limits.low)) return nodes;
  step = fitting_step(merit, summit, step, limits);
  for (const double side : {-1, 1}) {
    Node last = summit;
    double stride = step;
    for (int i = 0; i < kMostEachSide && last.merit > summit.merit - kNegligible; ++i) {
      const double at = limits.nearest_to(last.at + side * stride);
      if (at == last.at) break;
      nodes.push_back(last = {at, merit(at)});
      stride *= i == 0 ? 1 : 1.25;
    }
  }
  std::ranges::sort(nodes, {}, &Node::at);
  return nodes;
}

std::vector<Belief> beliefs_of(const std::vector<Node>& nodes) {
  const double best = std::ranges::max(nodes, {}, &Node::merit).merit;
  std::vector<Belief> beliefs;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const double width =
        (nodes[std::min(i + 1, nodes.size() - 1)].at - nodes[i > 0 ? i - 1 : 0].at) / 2;
    beliefs.push_back(
        {nodes[i].at, 0.4 * width, std::exp(nodes[i].merit - best) * (width > 0 ? width : 1)});
  }
  return beliefs;
}

double one_sigma(const std::vector<Belief>& beliefs, double chosen) {
  constexpr double kChance = 0.6827;
  double widest = 0;
  for (const Belief& belief : beliefs)
    widest = std::max(widest, std::abs(belief.at - chosen) + 2 * belief.deviation);
  if (!(widest > 0)) return 0;
  // The radius is sought by its logarithm, since it may lie anywhere in many decades.
  const auto excess_chance = [&](double log_radius) {
    const double radius = std::exp(log_radius);
    double inside = 0;
    double all = 0;
    for (const auto [at, deviation, weight] : beliefs) {
      const double scale = std::max(deviation, 1e-12 * widest) * std::numbers::sqrt2;
      const double away = at - chosen;
      inside +=
          weight * (std::erf((radius - away) / scale) + std::erf((radius + away) / scale)) / 2;
      all += weight;
    }
    return inside / all - kChance;
  };
  return std::exp(rising_root(excess_chance, std::log(1e-9 * widest), std::log(widest)));
}

}  // namespace gpuproc::detect
